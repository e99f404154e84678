<?xml version="1.0"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <!-- Each daemon overrides cluster.node and cluster.id with system properties, so all share these files. -->
  <property><name>cluster.state</name><value>@STATE@</value></property>
  <property><name>cluster.master</name><value>@MASTER@</value></property>
  <property><name>cluster.node</name><value>@MASTER@</value></property>
  <property><name>cluster.id</name><value>n1</value></property>

  <property><name>fs.defaultFS</name><value>hdfs://${cluster.master}:8020</value></property>
  <property><name>hadoop.tmp.dir</name><value>${cluster.state}/data/${cluster.node}</value></property>
  <property><name>net.topology.node.switch.mapping.impl</name><value>org.apache.hadoop.net.TableMapping</value></property>
  <property><name>net.topology.table.file.name</name><value>${cluster.state}/conf/racks</value></property>

  <xi:include href="profile.xml"/>
</configuration>

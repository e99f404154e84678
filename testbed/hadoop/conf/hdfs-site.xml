<?xml version="1.0"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>dfs.replication</name><value>2</value></property>
  <property><name>dfs.namenode.http-address</name><value>${cluster.master}:9870</value></property>
  <property><name>dfs.namenode.safemode.extension</name><value>0</value></property>
  <property><name>dfs.datanode.hostname</name><value>${cluster.node}</value></property>
  <!-- Nodes have addresses and no names. -->
  <property><name>dfs.namenode.datanode.registration.ip-hostname-check</name><value>false</value></property>
  <!-- Tests make many blocks out of little data. -->
  <property><name>dfs.namenode.fs-limits.min-block-size</name><value>512</value></property>
  <!-- Among three nodes, one with a few writers counts as too busy, and blocks would lack replicas by chance. -->
  <property><name>dfs.namenode.redundancy.considerLoad</name><value>false</value></property>

  <xi:include href="profile.xml"/>
</configuration>

<?xml version="1.0"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>yarn.resourcemanager.hostname</name><value>${cluster.master}</value></property>
  <property><name>yarn.application.classpath</name><value>${cluster.state}/conf,@JARS@/*</value></property>
  <property><name>yarn.log-aggregation-enable</name><value>true</value></property>
  <property><name>yarn.cluster.max-application-priority</name><value>10</value></property>
  <property><name>yarn.resourcemanager.recovery.enabled</name><value>true</value></property>
  <property><name>yarn.resourcemanager.fs.state-store.uri</name><value>file://${cluster.state}/data/applications</value></property>
  <!-- So that tests do not wait long for nodes to find a ResourceManager that has restarted. -->
  <property><name>yarn.resourcemanager.connect.retry-interval.ms</name><value>1000</value></property>

  <property><name>yarn.nodemanager.hostname</name><value>${cluster.node}</value></property>
  <property><name>yarn.nodemanager.address</name><value>${cluster.node}:8041</value></property>
  <property><name>yarn.nodemanager.log-dirs</name><value>${hadoop.tmp.dir}/userlogs</value></property>
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>4096</value></property>
  <property><name>yarn.nodemanager.resource.cpu-vcores</name><value>4</value></property>
  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property><name>yarn.nodemanager.aux-services.mapreduce_shuffle.class</name><value>org.apache.hadoop.mapred.ShuffleHandler</value></property>
  <!-- A JVM reserves more address space than the default ratio allows. -->
  <property><name>yarn.nodemanager.vmem-check-enabled</name><value>false</value></property>
  <!-- At the default of 90, a developer's fullish disk makes every node unhealthy. -->
  <property><name>yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage</name><value>99.5</value></property>

  <xi:include href="quick.xml"/>
  <xi:include href="profile.xml"/>
</configuration>

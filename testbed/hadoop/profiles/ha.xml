<?xml version="1.0"?>
<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://pair</value></property>
  <property><name>dfs.nameservices</name><value>pair</value></property>
  <property><name>dfs.ha.namenodes.pair</name><value>n1, n2</value></property>
  <property><name>dfs.ha.namenode.id</name><value>${cluster.id}</value></property>
  <property><name>dfs.namenode.rpc-address.pair.n1</name><value>127.0.10.1:8020</value></property>
  <property><name>dfs.namenode.http-address.pair.n1</name><value>127.0.10.1:9870</value></property>
  <property><name>dfs.namenode.rpc-address.pair.n2</name><value>127.0.10.2:8020</value></property>
  <property><name>dfs.namenode.http-address.pair.n2</name><value>127.0.10.2:9870</value></property>
  <property><name>dfs.namenode.shared.edits.dir</name><value>file://${cluster.state}/data/edits</value></property>
  <property><name>dfs.client.failover.proxy.provider.pair</name><value>org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider</value></property>

  <property><name>yarn.resourcemanager.ha.enabled</name><value>true</value></property>
  <property><name>yarn.resourcemanager.ha.automatic-failover.enabled</name><value>false</value></property>
  <property><name>yarn.resourcemanager.cluster-id</name><value>pair</value></property>
  <property><name>yarn.resourcemanager.ha.rm-ids</name><value>n1,n2</value></property>
  <property><name>yarn.resourcemanager.ha.id</name><value>${cluster.id}</value></property>
  <property><name>yarn.resourcemanager.hostname.n1</name><value>127.0.10.1</value></property>
  <property><name>yarn.resourcemanager.webapp.address.n1</name><value>127.0.10.1:8088</value></property>
  <property><name>yarn.resourcemanager.hostname.n2</name><value>127.0.10.2</value></property>
  <property><name>yarn.resourcemanager.webapp.address.n2</name><value>127.0.10.2:8088</value></property>
  <property><name>yarn.client.failover-sleep-base-ms</name><value>500</value></property>
  <property><name>yarn.client.failover-sleep-max-ms</name><value>500</value></property>

  <!-- Hadoop's default, which mapmill must live with. Stock jobs do not. -->
  <property><name>yarn.nodemanager.vmem-check-enabled</name><value>true</value></property>
  <!-- Otherwise ContainersMonitorImpl leaves both checks to cgroups, which this cluster does not use. -->
  <property><name>yarn.nodemanager.resource.memory.enforced</name><value>false</value></property>
  <property><name>yarn.nodemanager.container-monitor.interval-ms</name><value>200</value></property>
</configuration>

<?xml version="1.0"?>
<configuration>
  <property><name>hadoop.security.authentication</name><value>kerberos</value></property>
  <property><name>hadoop.security.authorization</name><value>true</value></property>
  <property><name>hadoop.rpc.protection</name><value>privacy</value></property>
  <property><name>dfs.data.transfer.protection</name><value>privacy</value></property>
  <property><name>dfs.block.access.token.enable</name><value>true</value></property>
  <!-- Otherwise a DataNode insists on HTTPS for its pages. -->
  <property><name>ignore.secure.ports.for.testing</name><value>true</value></property>

  <!-- Nodes have addresses and no names, so all daemons share a principal. -->
  <property><name>cluster.principal</name><value>hadoop/cluster@MAPMILL.TEST</value></property>
  <property><name>cluster.keytab</name><value>${cluster.state}/kdc/hadoop.keytab</value></property>
  <property><name>dfs.namenode.kerberos.principal</name><value>${cluster.principal}</value></property>
  <property><name>dfs.namenode.keytab.file</name><value>${cluster.keytab}</value></property>
  <property><name>dfs.web.authentication.kerberos.principal</name><value>HTTP/cluster@MAPMILL.TEST</value></property>
  <property><name>dfs.datanode.kerberos.principal</name><value>${cluster.principal}</value></property>
  <property><name>dfs.datanode.keytab.file</name><value>${cluster.keytab}</value></property>
  <property><name>yarn.resourcemanager.principal</name><value>${cluster.principal}</value></property>
  <property><name>yarn.resourcemanager.keytab</name><value>${cluster.keytab}</value></property>
  <property><name>yarn.nodemanager.principal</name><value>${cluster.principal}</value></property>
  <property><name>yarn.nodemanager.keytab</name><value>${cluster.keytab}</value></property>
  <property><name>mapreduce.jobhistory.principal</name><value>${cluster.principal}</value></property>
  <property><name>mapreduce.jobhistory.keytab</name><value>${cluster.keytab}</value></property>
</configuration>

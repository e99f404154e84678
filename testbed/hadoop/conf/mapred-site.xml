<?xml version="1.0"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property><name>mapreduce.application.classpath</name><value>${yarn.application.classpath}</value></property>
  <property><name>mapreduce.jobhistory.address</name><value>${cluster.master}:10020</value></property>
  <property><name>mapreduce.jobhistory.webapp.address</name><value>${cluster.master}:19888</value></property>
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>1024</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx768m</value></property>

  <xi:include href="profile.xml"/>
</configuration>

<?xml version="1.0"?>
<configuration>
  <property><name>yarn.nodemanager.aux-services</name><value>,</value></property>
</configuration>

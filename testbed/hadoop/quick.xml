<?xml version="1.0"?>
<!-- What CLUSTER_QUICK adds to yarn-site.xml. -->
<configuration>
  <!-- YARN grants a node one container at each heartbeat, which is most of what a small job waits for. -->
  <property><name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name><value>250</value></property>
  <!-- With the default of 250, a stall of the machine would decide whether a master cleans up. -->
  <property><name>yarn.nodemanager.sleep-delay-before-sigkill.ms</name><value>2000</value></property>
</configuration>

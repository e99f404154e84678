<?xml version="1.0"?>
<configuration>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default,small</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>90</value></property>
  <property><name>yarn.scheduler.capacity.user-limit-factor</name><value>10</value></property>
  <!-- At the default of 0.1, a second job would wait for the first. -->
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.5</value></property>
  <!-- The default one ignores cores. -->
  <property><name>yarn.scheduler.capacity.resource-calculator</name><value>org.apache.hadoop.yarn.util.resource.DominantResourceCalculator</value></property>

  <!-- 2 GiB: room for a master and one task. -->
  <property><name>yarn.scheduler.capacity.root.small.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.small.maximum-capacity</name><value>17</value></property>
  <property><name>yarn.scheduler.capacity.root.small.maximum-allocation-mb</name><value>2048</value></property>
</configuration>

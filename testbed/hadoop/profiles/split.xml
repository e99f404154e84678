<?xml version="1.0"?>
<!-- The plain settings. What differs is the network, which network.sh makes. -->
<configuration/>

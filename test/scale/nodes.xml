<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- The test tells a message that crosses the network by the seconds that it takes. -->
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-63" core="16" speed="1Gf" bw="1000TBps" lat="1s"
           loopback_bw="1000TBps" loopback_lat="0s"/>
</platform>

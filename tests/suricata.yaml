%YAML 1.1
---
# The least that the tests and benchmarks need. They append the plugin and its settings.
vars:
  address-groups:
    HOME_NET: "[10.0.0.0/8,192.168.0.0/16]"
    EXTERNAL_NET: "!$HOME_NET"
  port-groups:
    HTTP_PORTS: "80"
classification-file: classes
reference-config-file: empty
threshold-file: empty
stats:
  enabled: yes
  interval: 1
outputs:
  - eve-log:
      enabled: yes
      filename: eve.json
      community-id: true
      types:
        - alert
        - tls:
            extended: yes
            session-resumption: yes
        - quic
        - stats
app-layer:
  protocols:
    tls:
      ja3-fingerprints: yes
      ja4-fingerprints: yes
stream:
  memcap: 512 MiB
  reassembly:
    memcap: 512 MiB
    depth: 1 MiB

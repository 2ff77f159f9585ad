title: Malicious TLS Certificate Scored by Leafscore in Suricata
id: 8da576ae-47ee-4eaa-8648-f5a4346714cc
status: experimental
description: A server's certificate fits an attack tool and no ordinary software.
date: 2027-01-01
tags:
    - attack.command-and-control
    - attack.t1573.002
logsource:
    product: suricata
    service: eve
detection:
    selection:
        event_type: tls
        leafscore.verdict: malicious
    filter_allowed:
        leafscore.allowed|exists: true
    condition: selection and not filter_allowed
falsepositives:
    - Authorized red teams and penetration tests
level: high

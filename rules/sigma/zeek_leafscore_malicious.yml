title: Malicious TLS Certificate Scored by Leafscore in Zeek
id: 2dd8117f-50f7-4fd3-9ce2-b1d019b69e28
status: experimental
description: A server's certificate fits an attack tool and no ordinary software.
date: 2027-01-01
tags:
    - attack.command-and-control
    - attack.t1573.002
logsource:
    product: zeek
    service: ssl
detection:
    selection:
        leafscore.verdict: malicious
    filter_allowed:
        leafscore.allowed|exists: true
    condition: selection and not filter_allowed
falsepositives:
    - Authorized red teams and penetration tests
level: high

title: Malware-Like TLS Server Name Found by Leafscore in Suricata
id: 53cee362-067a-4d79-b5a6-fd1f2dd01649
status: experimental
description: A program that is no browser asks for a little-known name that resembles malware's.
date: 2027-01-04
tags:
    - attack.command-and-control
    - attack.t1071.001
logsource:
    product: suricata
    service: eve
detection:
    selection:
        event_type: tls
        leafscore.reasons|contains: unknown_name
    filter_allowed:
        leafscore.allowed|exists: true
    condition: selection and not filter_allowed
falsepositives:
    - Scripts and applications that use a young or obscure domain
level: low

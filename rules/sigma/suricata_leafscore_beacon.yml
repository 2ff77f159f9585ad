title: Beacon to a Little-Known TLS Server Found by Leafscore in Suricata
id: 65b5d222-4b4b-45ba-bb1b-f0279d727484
status: experimental
description: A client keeps returning to a little-known or nameless outside server at a steady pace.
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
        leafscore.reasons|contains: beacon
    filter_allowed:
        leafscore.allowed|exists: true
    condition: selection and not filter_allowed
falsepositives:
    - Updaters and monitoring agents of small vendors
level: medium

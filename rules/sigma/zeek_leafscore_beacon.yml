title: Beacon to a Little-Known TLS Server Found by Leafscore in Zeek
id: 596b6bae-7f6e-4ac6-8e5b-d892f1c9470e
status: experimental
description: A client keeps returning to a little-known or nameless outside server at a steady pace.
date: 2027-01-04
tags:
    - attack.command-and-control
    - attack.t1071.001
logsource:
    product: zeek
    service: ssl
detection:
    selection:
        leafscore.reasons|contains: beacon
    filter_allowed:
        leafscore.allowed|exists: true
    condition: selection and not filter_allowed
falsepositives:
    - Updaters and monitoring agents of small vendors
level: medium

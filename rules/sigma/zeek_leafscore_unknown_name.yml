title: Malware-Like TLS Server Name Found by Leafscore in Zeek
id: 36fdc324-f538-411a-8554-bf765631733e
status: experimental
description: A program that is no browser asks for a little-known name that resembles malware's.
date: 2027-01-04
tags:
    - attack.command-and-control
    - attack.t1071.001
logsource:
    product: zeek
    service: ssl
detection:
    selection:
        leafscore.reasons|contains: unknown_name
    filter_allowed:
        leafscore.allowed|exists: true
    condition: selection and not filter_allowed
falsepositives:
    - Scripts and applications that use a young or obscure domain
level: low

title: Suspicious TLS Certificate Scored by Leafscore in Suricata
id: 3d2f28da-288a-4572-8593-db9c65fb4334
status: experimental
description: A server's certificate looks like command-and-control or phishing, in a way that ordinary servers share.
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
        leafscore.verdict: suspicious
    filter_allowed:
        leafscore.allowed|exists: true
    filter_behaviour:
        leafscore.basis:
            - name
            - history
    condition: selection and not 1 of filter_*
falsepositives:
    - Self-signed servers set up from a tutorial or with unfilled prompts
level: low

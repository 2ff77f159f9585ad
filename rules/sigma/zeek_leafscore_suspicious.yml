title: Suspicious TLS Certificate Scored by Leafscore in Zeek
id: 15e0b527-85d3-4676-b8b0-635e41130e60
status: experimental
description: A server's certificate looks like command-and-control or phishing, in a way that ordinary servers share.
date: 2027-01-01
tags:
    - attack.command-and-control
    - attack.t1573.002
logsource:
    product: zeek
    service: ssl
detection:
    selection:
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

features:
  - |
    With ``[DEFAULT] secret_key_file``, BMC passwords, config drives and other secrets are stored encrypted.
    ``ironic-lite secrets`` encrypts what is already stored, and rotates the key, while the service runs.
  - |
    ``POST /v1/webhooks`` has notifications sent to a URL, signed as Standard Webhooks specifies.
  - |
    ``ironic-lite restore`` checks a backup and puts it in place. ``ironic-lite serve --paused`` touches no hardware
    until ``ironic-lite resume``, which lists the work that would go on.
upgrade:
  - |
    Set ``secret_key_file`` only once every API and conductor runs this release. Older ones cannot read encrypted
    values.

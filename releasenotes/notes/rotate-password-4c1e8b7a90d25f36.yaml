features:
  - |
    The step ``management.rotate_password`` gives an IPMI or Redfish BMC a new random password.
  - |
    ``ironic-lite import`` reads ``.xlsx`` files.
fixes:
  - |
    ``ironic-lite import`` finds a name or value that the API would refuse before it writes anything.

---
features:
  - |
    ``ironic-lite bmc check ADDRESS`` says what will and will not work on a
    Redfish or IPMI BMC, and why. It only reads, and needs no service.
  - |
    ``ironic-lite bmc record ADDRESS`` saves what a Redfish BMC answers for a
    bug report, with secrets, serial numbers and addresses replaced.
    ``ironic-lite demo --recording FILE`` runs the demo's fleet on such a file.

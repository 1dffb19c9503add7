apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: host-1
  namespace: metal3
spec:
  online: true
  bootMACAddress: 52:54:00:60:00:01
  bootMode: legacy
  automatedCleaningMode: disabled
  bmc:
    address: redfish-virtualmedia+http://127.0.6.1:8000/redfish/v1/Systems/1
    credentialsName: login
    disableCertificateVerification: true
  rootDeviceHints:
    minSizeGigabytes: 100
    serialNumber: 00123
  image:
    url: http://127.0.0.1/os.qcow2
    checksum: http://127.0.0.1/SHA256SUMS
    checksumType: sha256
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: metal3
data:
  username: YWRtaW4=
  password: MDA3MTIzCg==

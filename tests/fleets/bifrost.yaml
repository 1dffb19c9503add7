bifrost-1:
  uuid: 6f1d2c3b-0000-4000-8000-000000000001
  driver: agent_ipmitool
  driver_info:
    power:
      ipmi_address: 127.0.4.1
      ipmi_username: admin
      ipmi_password: 007123
  nics:
    - mac: 52:54:00:40:00:01
  properties:
    cpu_arch: x86_64
    cpus: "4"
    ram: "8192"
    disk_size: "100"
  instance_info:
    image_source: http://127.0.0.1/os.qcow2
  ipv4_address: 192.0.2.41
  host_groups: [baremetal]

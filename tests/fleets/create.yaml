chassis:
  - description: Rack 3
    nodes:
      - name: create-1
        driver: ipmi
        driver_info: &login
          ipmi_address: 127.0.3.1
          ipmi_username: admin
          ipmi_password: 007123
        traits: [CUSTOM_RACK_3]
        portgroups:
          - mode: 802.3ad
            ports:
              - address: 52:54:00:30:00:01
                physical_network: physnet1
              - address: 52:54:00:30:00:02
nodes:
  - name: 0042
    driver: ipmi
    automated_clean: no
    parent_node: create-1
    driver_info:
      <<: *login
      ipmi_address: 127.0.3.2
      ipmi_password: no
    ports:
      - address: 52-54-00-30-00-0A
        local_link_connection: {switch_id: 0A-1B-2C-3D-4E-5F, port_id: 7}

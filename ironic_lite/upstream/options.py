"""Every option of upstream 39, by section. The start, `doctor` and the manual all read this table.

oslo.log, oslo.messaging and keystonemiddleware read their own options here as they do upstream, so those are left out.
"""

from ironic_lite.kinds import INTERFACE_KINDS
from ironic_lite.upstream.entries import EVERY_OTHER, Entry, carried_out, find, needless, refused

_LOGIN = (
    "auth_section auth_type auth_url default_domain_id default_domain_name domain_id domain_name password "
    "project_domain_id project_domain_name project_id project_name system_scope tenant_id tenant_name "
    "trust_id user_domain_id user_domain_name user_id username cafile certfile keyfile insecure "
    "collect_timing split_loggers region_name valid_interfaces tls_ciphers tls_min_version auth_plugin user_name"
)
_CLIENT_TUNING = (
    "connect_retries connect_retry_delay max_version min_version retriable_status_codes service_name "
    "service_type status_code_retries status_code_retry_delay timeout version"
)
_CLIENT = (
    carried_out(f"{_LOGIN} endpoint_override", library="keystoneauth1"),
    refused("interface", "Set valid_interfaces."),
    refused(
        _CLIENT_TUNING,
        "The client chooses its own API version, time-outs and retries. To name another endpoint, set "
        "endpoint_override.",
    ),
)
_ONE_CACHE = "All images are kept in one cache, which [image_cache] configures."
_NO_SWIFT = "Swift is not used: the conductor serves every file itself."
_NO_POLLING = "Each waiting node has a time at which it is woken, so nothing looks for it at intervals."
_NO_CONVERSION = "The conductor converts no image. The agent does, as it writes the disk."
_NO_STATSD = "Nothing is sent to statsd. Have Prometheus read /v1/metrics."
_NO_RUNBOOK = (
    "Automated cleaning runs the steps that have a priority, and never a runbook. Choose them with "
    "clean_step_priority_override, or turn automated_clean off and run the runbook by hand."
)
_NO_TEMPLATE = (
    "These boot files are not made from a template. Set kernel_append_params, or [pxe] ipxe_config_template "
    "for a node's iPXE script."
)
_NO_TLS_TUNING = "These connections use TLS 1.2 or newer, with the ciphers of the host's OpenSSL."
_NO_NETWORKING = (
    "Only the network interface ironic-networking uses it, and that is not here. Use noop, flat or neutron."
)
_NO_TRACING = "Requests are not traced. The log and the audit trail have each request's id."
_NO_SHARES = "ISOs are not copied to a file share. The BMC reads them by HTTP or HTTPS."
_RETIRED = "Upstream no longer reads it either."

OPTIONS: dict[str, tuple[Entry, ...]] = {
    "DEFAULT": (
        carried_out(
            "auth_strategy autodetect_deploy_interfaces default_conductor_group default_portgroup_mode "
            "default_resource_class enabled_hardware_types graceful_shutdown_timeout grub_config_path host "
            "http_basic_auth_user_file isolinux_bin ldlinux_c32 my_ip my_ipv6 notification_level pin_release_version "
            "pybasedir rbac_service_project_name rbac_service_role_elevated_access state_path "
            "versioned_notifications_topics webserver_connection_timeout webserver_verify_ca "
            "webserver_verify_timeout"
        ),
        carried_out(" ".join(f"enabled_{kind}_interfaces default_{kind}_interface" for kind in INTERFACE_KINDS)),
        needless(
            "rpc_transport",
            "`ironic-lite serve` calls its conductor inside the process, so json-rpc has nothing to do. An API and "
            "conductors that run apart always use the broker at transport_url.",
        ),
        needless(
            "hash_partition_exponent hash_ring_algorithm hash_ring_reset_interval",
            "The hash ring always uses SHA-256, and follows the conductors as they come and go.",
        ),
        needless("force_raw_images raw_image_growth_factor", _NO_CONVERSION),
        needless(
            "minimum_memory_wait_retries minimum_memory_wait_time minimum_memory_warning_only minimum_required_memory",
            "Images are streamed and never converted, so no work on the conductor needs much memory.",
        ),
        needless("tempdir", "Downloads and ISOs are put together inside [image_cache] directory."),
        needless("bindir", "No program of the package is run by its path."),
        needless("log_options", "The options are never written to the log."),
        needless("run_external_periodic_tasks", "A leased job runs on one conductor at a time by itself."),
        needless(
            "api_paste_config client_socket_timeout max_header_line tcp_keepidle wsgi_default_pool_size "
            "wsgi_keep_alive wsgi_log_format wsgi_server_debug",
            "It tunes a web server that is not used here. [api] client_timeout bounds slow clients.",
        ),
        refused(
            "image_download_concurrency parallel_image_downloads",
            "Set [image_cache] parallel_downloads.",
            unless="true",
        ),
        refused(
            "allow_image_access_via_auth_token ignore_project_check_for_admin_tasks",
            "Glance is asked with the service's own login, for the images that the node's lessee or owner may read. "
            "Share the image with that project.",
            unless="false",
        ),
        refused(
            "backdoor_port backdoor_socket debug_tracebacks_in_api pecan_debug",
            "There is no debugging console, and tracebacks go only to the log.",
            unless="false",
        ),
        refused("use_rpc_for_database", "The API needs its own access to the database.", unless="false"),
        refused("log_in_db_max_size", "Messages are cut at 4096 characters.", unless="4096"),
        refused("isolinux_config_template grub_config_template", _NO_TEMPLATE),
        refused("esp_image", "Give the image's URL in [conductor] bootloader."),
        refused(
            "drain_shutdown_timeout",
            "There is no draining on SIGUSR2. Send SIGTERM: unfinished work goes on elsewhere, or at the next start.",
        ),
        refused("webserver_tls_ciphers webserver_tls_minimum_version", _NO_TLS_TUNING, unless="1.2"),
    ),
    "agent": (
        carried_out(
            "api_ca_file command_timeout deploy_logs_collect deploy_logs_local_path enable_bios_bootloader_install "
            "neutron_agent_max_attempts neutron_agent_poll_interval neutron_agent_status_retry_interval require_tls"
        ),
        needless(
            "max_command_attempts command_wait_attempts command_wait_interval",
            "An agent that is busy or does not answer is asked again until the flow's callback time-out.",
        ),
        needless(
            "certificates_path", "An agent's certificate is stored with its node, so that every conductor has it."
        ),
        needless("image_download_source", "Agents get their images from the conductor's cache."),
        needless(
            "post_deploy_get_power_state_retries post_deploy_get_power_state_retry_interval",
            "The agent flushes the disks and the BMC cuts the power, so no shutdown is waited for.",
        ),
        needless("deploy_logs_swift_container deploy_logs_swift_days_to_expire", _NO_SWIFT),
        refused("deploy_logs_storage_backend", "Logs are kept only in deploy_logs_local_path.", unless="local"),
        refused(
            "manage_agent_boot",
            "The conductor always boots the ramdisk. For servers that you boot yourself, use the power interface "
            "agent.",
            unless="true",
        ),
        refused(
            "memory_consumed_by_agent",
            "An image is not compared with the server's memory. Use a raw image on a small server.",
            unless="0",
        ),
        refused("stream_raw_images", "A raw image is always streamed to the disk.", unless="true"),
        refused("agent_api_version", "Agents are called at v1.", unless="v1"),
        refused(
            "verify_ca",
            "An agent must have the certificate that it announced, or one that the host trusts. Add your CA to the "
            "host's store.",
            unless="true",
        ),
        refused("tls_ciphers tls_minimum_version", _NO_TLS_TUNING, unless="1.2"),
        refused("allow_md5_checksum", "MD5 checksums are accepted. Give images a SHA-256 checksum.", unless="true"),
    ),
    "agent_containers": (
        refused(
            "allow_arbitrary_containers allowed_containers container_steps_file pull_options run_options runner",
            "These are not passed to the agent. Set them in the ramdisk's own configuration.",
            unless="false",
        ),
    ),
    "anaconda": (needless(EVERY_OTHER, "Only the deploy interface anaconda uses it, and that is not here."),),
    "ansible": (needless(EVERY_OTHER, "Only the deploy interface ansible uses it, and that is not here."),),
    "api": (
        carried_out(
            "cert_file disallow_clean_steps disallow_deploy_steps disallow_service_steps enable_ramdisk_endpoints "
            "enable_ssl_api host_ip key_file max_limit port project_admin_can_manage_own_nodes public_endpoint "
            "ramdisk_heartbeat_timeout restrict_lookup server_tls_minimum_version unix_socket unix_socket_mode"
        ),
        needless(
            "api_workers", "One process serves the API from a pool of threads. For more, run several `ironic-lite-api`."
        ),
        needless("response_validation", "Replies are made from the same tables as their schemas."),
        refused(
            "middleware",
            "No middleware is loaded, so a check that it makes would be skipped. Move the check to a proxy, and "
            "remove the option.",
            unsafe=True,
        ),
        refused("network_data_schema", "A node's network_data is checked against the built-in schema."),
        refused(
            "disallowed_enrollment_boot_modes",
            "Nodes of every boot mode are enrolled. Find them with `ironic-lite nodes`.",
        ),
        refused(
            "server_tls_ciphers tls_ciphers",
            "The API's TLS library offers only modern ciphers. To choose among them, end TLS at a proxy.",
        ),
        refused("max_json_body_depth", "JSON may be 25 levels deep.", unless="25"),
        refused("max_json_body_size", "A body may have 1 MiB.", unless="1024"),
        refused("max_json_body_size_inspection", "Inspection data may have 16 MiB.", unless="16384"),
        refused("max_json_body_size_provision", "A provision request may have 64 MiB.", unless="65536"),
    ),
    "audit": (
        carried_out("enabled", "Records go to the audit trail in the database. They are not CADF notifications."),
        needless("audit_map_file ignore_req_list namespace", "The audit trail knows the routes, and leaves reads out."),
    ),
    "audit_middleware_notifications": (
        refused(EVERY_OTHER, "No CADF notifications are sent. Read the trail with `ironic-lite audit`."),
    ),
    "auto_discovery": (
        carried_out("driver enabled"),
        refused("inspection_scope", "Every inspection rule applies to a discovered node. Give rules conditions."),
    ),
    "cifs": (refused("base_url password share_path username", _NO_SHARES),),
    "cinder": (needless(EVERY_OTHER, "Only the storage interface cinder uses it, and that is not here."),),
    "conductor": (
        carried_out(
            "automated_clean automatic_lessee automatic_lessee_source bootloader bootloader_by_arch "
            "clean_callback_timeout clean_step_priority_override conductor_group deploy_callback_timeout "
            "deploy_kernel deploy_kernel_by_arch deploy_ramdisk deploy_ramdisk_by_arch disable_deep_image_inspection "
            "file_url_allowed_paths force_power_state_during_sync heartbeat_interval heartbeat_timeout "
            "inspect_wait_timeout node_history node_history_max_entries permitted_image_formats "
            "power_state_change_timeout power_state_sync_max_retries rescue_callback_timeout rescue_kernel "
            "rescue_kernel_by_arch rescue_ramdisk rescue_ramdisk_by_arch service_callback_timeout "
            "soft_power_off_timeout sync_power_state_interval sync_power_state_workers verify_step_priority_override "
            "workers_pool_size"
        ),
        needless("check_allocations_interval check_provision_state_interval check_rescue_state_interval", _NO_POLLING),
        needless("cache_clean_up_interval clear_image_cache_on_deploy_failure", _ONE_CACHE),
        needless(
            "periodic_max_workers reserved_workers_pool_percentage",
            "Steps, power requests and background jobs have threads of their own.",
        ),
        needless("sync_local_state_interval", "A conductor takes its nodes over as soon as the hash ring changes."),
        needless(
            "power_failure_recovery_interval",
            "The power sweep goes on asking a BMC that has failed, and ends the maintenance when it answers.",
        ),
        needless(
            "conductor_cleanup_batch_size conductor_cleanup_interval node_history_cleanup_batch_count "
            "node_history_cleanup_interval",
            "Old rows are deleted all the time, a few in each transaction.",
        ),
        needless("configdrive_swift_container configdrive_swift_temp_url_duration", _NO_SWIFT),
        needless(
            "max_conductor_wait_step_seconds permit_child_node_step_async_result",
            "A step that waits holds no thread, on a child node too.",
        ),
        needless("conductor_always_validates_images", "Every image that passes through the cache is checked."),
        needless(
            "disable_configdrive_check disable_metadata_mtu_check",
            "A config drive is written as it was given, and is never corrected.",
        ),
        needless("require_rescue_password_hashed", "Only a hash of the rescue password reaches the agent."),
        needless(
            "automated_cleaning_runbook automated_cleaning_runbook_by_resource_class "
            "automated_cleaning_runbook_from_node automated_cleaning_runbook_validate_traits",
            "It counts only with an automated_cleaning_step_source that is refused.",
        ),
        needless(
            "trait_based_networking_config_file trait_based_networking_enable_default_trait "
            "trait_based_networking_raise_when_no_match",
            "It counts only with enable_trait_based_networking, which is refused.",
        ),
        refused("automated_cleaning_step_source", _NO_RUNBOOK, unless="autogenerated", unsafe=True),
        refused(
            "enable_trait_based_networking",
            "Ports are chosen by physical network and port group. Name the port when you attach a VIF.",
            unless="false",
        ),
        refused("node_locked_retry_attempts node_locked_retry_interval", "Set node_lock_wait, in seconds."),
        refused("graceful_shutdown_timeout", "Set it in [DEFAULT].", unless="60"),
        refused("configdrive_use_swift", _NO_SWIFT, unless="false"),
        refused(
            "allow_provisioning_in_maintenance",
            "Maintenance keeps new work out, but does not fail work that has begun. Abort that.",
            unless="true",
        ),
        refused(
            "allow_deleting_available_nodes",
            "An available node can be deleted. Restrict the policy rule baremetal:node:delete.",
            unless="true",
        ),
        refused("enable_mdns", "The API is not announced by multicast DNS. Give agents ipa-api-url.", unless="false"),
        refused("rescue_password_hash_algorithm", "The rescue password is hashed with SHA-512.", unless="sha512"),
        refused(
            "node_history_minimum_days", "History is bounded by count. Raise node_history_max_entries.", unless="0"
        ),
        refused("conductor_cleanup_timeout", "A dead conductor is forgotten after 30 days."),
        refused(
            "max_concurrent_clean max_concurrent_deploy max_concurrent_per_conductor_group",
            "Nothing limits how many nodes are deployed or cleaned at once. Work on many nodes through a rollout, "
            "which has limits.",
            unless="false",
        ),
        refused(
            "poweroff_in_cleanfail poweroff_in_servicefail",
            "The power stays on after a failure, since a firmware step may be half done. Power the server off "
            "yourself.",
            unless="false",
        ),
        refused(
            "disallowed_deployment_boot_modes",
            "Nodes of every boot mode are deployed. Set the boot_mode capability of each node.",
        ),
        refused("disable_file_checksum", "A checksum that is given is always verified.", unless="false"),
        refused(
            "disable_support_for_checksum_files", "A checksum may always be the URL of a file of sums.", unless="false"
        ),
        refused(
            "disable_zstandard_decompression",
            "An image is unpacked only if its server or registry declares the compression. Another compressed image "
            "is refused.",
        ),
        refused(
            "error_on_ramdisk_config_inconsistency",
            "A kernel without its ramdisk in driver_info is always an error.",
            unless="true",
        ),
        refused("record_step_flows_in_history", "Steps are recorded unless node_history is off.", unless="true"),
        refused(
            "log_step_flows_to_syslog", "Read a node's steps in its runs, or follow the notifications.", unless="false"
        ),
        refused(
            "enable_health_monitoring",
            "Health is read with a node's other facts. Set [facts] refresh_interval to 0.",
            unless="true",
        ),
        refused("disable_kernel_parameter_parsing", "Kernel parameters are always checked.", unless="false"),
    ),
    "console": (
        carried_out("socat_address"),
        needless(
            "kill_timeout subprocess_checking_interval subprocess_timeout terminal_pid_dir",
            "The conductor relays a serial console itself, and starts no process for it.",
        ),
        refused("terminal_timeout", "An idle console stays open. Disable the node's console.", unless="0"),
        refused(
            "port_range", "A console takes any free port. Give each node its own in driver_info/ipmi_terminal_port."
        ),
    ),
    "cors": (carried_out("allow_credentials allow_headers allow_methods allowed_origin expose_headers max_age"),),
    "database": (
        carried_out(
            "connection connection_parameters connection_recycle_time max_overflow max_pool_size max_retries "
            "mysql_sql_mode mysql_wsrep_sync_wait pool_timeout retry_interval"
        ),
        needless(
            "sqlite_synchronous", "SQLite always writes through to the disk, so that nothing acknowledged is lost."
        ),
        needless(
            "db_inc_retry_interval db_max_retries db_max_retry_interval db_retry_interval sqlite_max_wait_for_retry "
            "sqlite_retries use_db_reconnect",
            "A transaction is run again after a deadlock, and running work waits out an outage.",
        ),
        needless(
            "asyncio_connection asyncio_slave_connection slave_connection synchronous_reader",
            "Every query goes to the database at connection, so that a read sees each earlier write.",
        ),
        refused("backend", "The database is always used through SQLAlchemy.", unless="sqlalchemy"),
        refused("mysql_engine", "Tables need InnoDB, for its transactions.", unless="innodb"),
        refused(
            "connection_debug connection_trace", "Add sqlalchemy.engine=INFO to default_log_levels.", unless="false"
        ),
    ),
    "deploy": (
        carried_out(
            "continue_if_disk_secure_erase_fails create_configuration_priority default_boot_mode "
            "delete_configuration_priority disk_erasure_concurrency enable_ata_secure_erase enable_nvme_secure_erase "
            "erase_devices_metadata_priority erase_devices_priority erase_skip_read_only external_callback_url "
            "external_http_url fast_track http_image_subdir http_root http_url image_server_auth_hosts "
            "image_server_auth_permit_unknown_hosts image_server_auth_strategy image_server_password "
            "image_server_user power_off_after_deploy_failure ramdisk_image_download_source "
            "shred_final_overwrite_with_zeros shred_random_overwrite_iterations"
        ),
        needless("iso_cache_size iso_cache_ttl iso_master_path", _ONE_CACHE),
        needless("fast_track_timeout", "The conductor finds out by itself whether an agent still runs."),
        needless("default_boot_option", _RETIRED),
        refused("configdrive_use_object_store", _NO_SWIFT, unless="false"),
    ),
    "dhcp": (carried_out("dhcp_provider"),),
    "disk_utils": (needless("image_convert_attempts image_convert_memory_limit", _NO_CONVERSION),),
    "dnsmasq": (
        carried_out("dhcp_hostsdir dhcp_optsdir"),
        needless("dhcp_leasefile", "An agent reports its own address, so leases are not read."),
    ),
    "drac": (
        needless(
            "bios_factory_reset_timeout boot_device_job_status_timeout config_job_max_retries "
            "query_raid_config_job_status_interval raid_job_timeout",
            "A Dell's jobs are followed like any BMC's tasks, for [redfish] job_timeout.",
        ),
    ),
    "errors": (needless("fatal_exception_format_errors", "It is a switch for upstream's developers."),),
    "fake": (
        carried_out(
            "bios_delay boot_delay deploy_delay firmware_delay inspect_delay management_delay power_delay raid_delay "
            "rescue_delay storage_delay vendor_delay"
        ),
    ),
    "glance": (
        *_CLIENT,
        needless("allowed_direct_url_schemes", "Images are downloaded through Glance's API."),
        needless(
            "swift_account swift_account_prefix swift_api_version swift_container swift_endpoint_url "
            "swift_store_multiple_containers_seed swift_temp_url_cache_enabled swift_temp_url_duration "
            "swift_temp_url_expected_download_start_delay swift_temp_url_key",
            _NO_SWIFT,
        ),
        refused("num_retries", "Set [image_cache] download_retries."),
    ),
    "healthcheck": (
        refused("enabled", "/healthcheck always answers. Hide it at a proxy.", unless="true"),
        refused(
            "allowed_source_ranges backends detailed disable_by_file_path disable_by_file_paths "
            "enable_by_file_paths ignore_proxied_requests",
            "/healthcheck gives everyone the same short answer. Take an API out of use at the load balancer.",
            unless="false",
        ),
    ),
    "inspection_rules": (
        refused("built_in_rules", "Rules are not read from a file. Create them through the API."),
        refused("mask_secrets", "A rule never sees a node's secrets.", unless="always"),
    ),
    "inspector": (
        carried_out(
            "add_ports callback_endpoint_override cpu_capabilities default_hooks disk_partitioning_spacing "
            "extra_hardware_strict extra_kernel_params force_dhcp hooks keep_ports known_accelerators "
            "pci_device_alias physical_network_cidr_map power_off pre_create_ports require_managed_boot "
            "update_pxe_enabled"
        ),
        needless("status_check_period", _NO_POLLING),
    ),
    "inventory": (
        needless("swift_data_container", _NO_SWIFT),
        refused("data_backend", "Inventories are always stored in the database.", unless="database"),
    ),
    "ipmi": (
        carried_out(
            "additional_retryable_ipmi_errors cipher_suite_versions command_retry_timeout disable_boot_timeout "
            "min_command_interval"
        ),
        needless(
            "kill_on_timeout use_ipmitool_retries",
            "The driver measures how fast a BMC answers, and sets ipmitool's waits and retries from that.",
        ),
        needless("store_cred_in_env", "ipmitool always gets the password in its environment, and no file is written."),
        refused("debug", "ipmitool's traffic is not logged. Try the BMC with `ironic-lite bmc check`.", unless="false"),
    ),
    "ironic_lib": (needless("fatal_exception_format_errors", "It is a switch for upstream's developers."),),
    "ironic_networking": (needless(EVERY_OTHER, _NO_NETWORKING),),
    "ironic_networking_json_rpc": (needless(EVERY_OTHER, _NO_NETWORKING),),
    "json_rpc": (needless(EVERY_OTHER, "Nothing listens for JSON-RPC: see rpc_transport."),),
    "keystone_authtoken": (
        needless(
            "valid_interfaces",
            "keystonemiddleware does not read it, under upstream either. Its name for this is interface.",
        ),
        refused("delay_auth_decision", "A request without a valid token is refused at once.", unless="false"),
    ),
    "mdns": (
        needless(
            "interfaces lookup_attempts params registration_attempts",
            "It counts only with [conductor] enable_mdns, which is refused.",
        ),
    ),
    "metrics": (
        needless(
            "agent_global_prefix agent_prepend_host agent_prepend_host_reverse agent_prepend_uuid global_prefix "
            "prepend_host prepend_host_reverse",
            _NO_STATSD,
        ),
        refused("agent_backend backend", _NO_STATSD, unless="noop collector"),
    ),
    "metrics_statsd": (needless("agent_statsd_host agent_statsd_port statsd_host statsd_port", _NO_STATSD),),
    "neutron": (
        *_CLIENT,
        carried_out(
            "add_all_ports cleaning_network cleaning_network_security_groups dhcpv6_stateful_address_count "
            "fail_on_port_binding_failure inspection_network inspection_network_security_groups port_setup_delay "
            "provisioning_network provisioning_network_security_groups request_timeout rescuing_network "
            "rescuing_network_security_groups retries servicing_network servicing_network_security_groups"
        ),
        refused(
            "allow_disabling_power_off",
            "A node with disable_power_off may always use Neutron, and its instance may still run while it changes "
            "networks. Do not set that flag on tenants' nodes.",
            unless="true",
        ),
    ),
    "nfs": (refused("base_url share_path", _NO_SHARES),),
    "nova": (*_CLIENT, carried_out("send_power_notifications")),
    "oci": (
        carried_out("authentication_config permit_fallback_to_http_transport verify_ca"),
        needless(
            "secure_cdn_registries", "The conductor fetches a registry's images itself, and follows its redirects."
        ),
    ),
    "oslo_concurrency": (carried_out("disable_process_locking lock_path", library="oslo.concurrency"),),
    "oslo_messaging_notifications": (carried_out("location", library="ironic_prometheus_exporter"),),
    "oslo_messaging_rabbit": (needless("heartbeat_in_pthread", "The broker's heartbeats always have a thread."),),
    "oslo_middleware": (
        carried_out("enable_proxy_headers_parsing"),
        needless("max_request_body_size", "Each route has its own limit on a body."),
        refused("http_basic_auth_user_file", "Set it in [DEFAULT], with auth_strategy = http_basic."),
    ),
    "oslo_middleware_tracing": (refused(EVERY_OTHER, _NO_TRACING, unless="false"),),
    "oslo_policy": (
        carried_out(
            "policy_default_rule policy_dirs policy_file remote_content_type remote_ssl_ca_crt_file "
            "remote_ssl_client_crt_file remote_ssl_client_key_file remote_ssl_verify_server_crt remote_timeout",
            library="oslo.policy",
        ),
        refused(
            "enforce_new_defaults enforce_scope",
            "The old roles baremetal_admin and baremetal_observer give no rights, and scopes always count. Give "
            "users the roles admin, member or reader.",
            unless="true",
        ),
    ),
    "oslo_versionedobjects": (needless("fatal_exception_format_errors", "It is a switch for upstream's developers."),),
    "profiler": (refused(EVERY_OTHER, _NO_TRACING, unless="false"),),
    "profiler_jaeger": (refused(EVERY_OTHER, _NO_TRACING),),
    "profiler_otlp": (refused(EVERY_OTHER, _NO_TRACING),),
    "pxe": (
        carried_out(
            "boot_retry_timeout dir_permission enable_netboot_fallback file_permission ipxe_bootfile_name "
            "ipxe_bootfile_name_by_arch ipxe_config_template ipxe_fallback_script ipxe_timeout kernel_append_params "
            "loader_file_paths pxe_bootfile_name_by_arch tftp_root tftp_server uefi_ipxe_bootfile_name "
            "uefi_pxe_bootfile_name"
        ),
        needless("image_cache_size image_cache_ttl images_path instance_master_path tftp_master_path", _ONE_CACHE),
        needless("boot_retry_check_interval", _NO_POLLING),
        needless("ip_version", _RETIRED),
        refused(
            "default_ephemeral_format",
            "It is ext4, unless instance_info/ephemeral_format names another.",
            unless="ext4",
        ),
        refused(
            "initial_grub_template ipxe_boot_script pxe_config_template pxe_config_template_by_arch "
            "uefi_pxe_config_template",
            _NO_TEMPLATE,
        ),
        refused("enable_insecure_template_override", _NO_TEMPLATE, unless="false"),
        refused(
            "pxe_bootfile_name", "PXELINUX is not used: the boot interface pxe loads iPXE. Set ipxe_bootfile_name."
        ),
        refused(
            "pxe_config_subdir", "The scripts for MAC addresses are always in pxelinux.cfg.", unless="pxelinux.cfg"
        ),
        refused("ipxe_use_swift", _NO_SWIFT, unless="false"),
    ),
    "pxe_filter": (
        needless(
            "dhcp_hostsdir supported_inspect_interfaces sync_period",
            "Only upstream's program ironic-pxe-filter reads it, which cannot run on this database. Inspection "
            "boots a node as a deployment does, and needs no filter.",
        ),
    ),
    "redfish": (
        carried_out(
            "auth_type connect_timeout connection_cache_size default_inspection_hooks file_permission "
            "inspection_hooks kernel_append_params read_timeout tls_ciphers tls_minimum_version verify_ca"
        ),
        needless(
            "connection_attempts connection_retry_interval post_boot_retry_attempts post_boot_retry_delay "
            "power_on_conflict_retry_attempts power_on_conflict_retry_interval",
            "A BMC that is silent or refuses for now is tried again for [conductor] bmc_retry_timeout.",
        ),
        needless(
            "boot_mode_config_timeout firmware_update_bmc_timeout firmware_update_bmc_version_check_interval "
            "firmware_update_fail_interval firmware_update_nic_starting_wait firmware_update_reboot_delay "
            "firmware_update_required_successes firmware_update_resource_validation_timeout "
            "firmware_update_status_interval firmware_update_validation_interval "
            "firmware_update_wait_unresponsive_bmc raid_config_fail_interval raid_config_status_interval",
            "A step follows the BMC's task, outlasts its silence, and checks that the change shows. job_timeout and "
            "apply_timeout bound that.",
        ),
        needless("swift_container swift_object_expiry_timeout", _NO_SWIFT),
        needless(
            "enable_vmedia_insert_polling vmedia_insert_poll_interval vmedia_insert_timeout",
            "The driver follows the BMC's task for an insertion by itself.",
        ),
        refused("use_swift", _NO_SWIFT, unless="false"),
        refused("firmware_update_overall_timeout", "Set job_timeout, which is for each image.", unless="7200"),
        refused(
            "firmware_source",
            "The conductor checks each image, and the BMC gets it from there. See firmware_transfer.",
            unless="local",
        ),
        refused("enable_verify_bmc_clock", "A BMC's clock is left alone. Have the BMC use NTP.", unless="false"),
    ),
    "sensor_data": (
        carried_out(
            "data_types enable_for_conductor enable_for_nodes enable_for_undeployed_nodes interval send_sensor_data "
            "workers"
        ),
        needless("wait_timeout", "A BMC that is slow to answer delays no other."),
    ),
    "service_catalog": (
        carried_out("endpoint_override"),
        needless(
            f"{_LOGIN} {_CLIENT_TUNING} interface",
            "The API's URL is not looked up in Keystone. Agents call endpoint_override, or else the provisioning "
            "listener.",
        ),
    ),
    "ssl": (
        carried_out("cert_file key_file"),
        needless(
            "ca_file ciphers version", "Upstream's API no longer reads it either, and asks clients for no certificate."
        ),
    ),
    "swift": (needless(EVERY_OTHER, _NO_SWIFT),),
    "vnc": (
        refused("enabled", "There is no graphical console. Use the BMC's own, or the serial console.", unless="false"),
        needless(EVERY_OTHER, "It counts only with enabled, which is refused."),
    ),
}

# What an operator who relied on upstream's default would notice, by section and option.
DIFFERENT_DEFAULTS = {
    (
        "DEFAULT",
        "auth_strategy",
    ): "Upstream asks Keystone. Here that needs [keystone_authtoken]; without it there is no login, and the "
    "API listens on loopback only.",
    ("DEFAULT", "my_ip"): "Upstream detects it. Here the provisioning listener starts only once it is set.",
    ("DEFAULT", "state_path"): "It is /var/lib/ironic-lite for root, and ~/.local/state/ironic-lite for other users.",
    ("DEFAULT", "default_network_interface"): "A new node gets noop, not flat. Set it in a cloud with Neutron.",
    ("DEFAULT", "enabled_hardware_types"): "idrac, manual-management and fake-hardware are enabled too.",
    ("DEFAULT", "http_basic_auth_user_file"): "It is /etc/ironic-lite/htpasswd, not /etc/ironic/htpasswd.",
    ("agent", "deploy_logs_local_path"): "The ramdisk's logs go to agent-logs in state_path.",
    ("api", "host_ip"): "The API listens on loopback, unless callers log in and endpoint_override names its port.",
    ("api", "server_tls_minimum_version"): "The API accepts TLS 1.2, not only 1.3.",
    ("conductor", "file_url_allowed_paths"): "file:// images come from images in state_path, not from /var/lib/ironic.",
    ("conductor", "force_power_state_during_sync"): "The power state that is found is recorded, and not corrected.",
    ("conductor", "heartbeat_timeout"): "A silent conductor counts as dead after 20 s, not 60.",
    ("console", "socat_address"): "Serial consoles listen on loopback, not on my_ip.",
    ("database", "max_retries"): "A database that does not answer stops the start at once, and is not tried 10 times.",
    ("inspector", "add_ports"): "Inspection makes a port for every NIC, not only for the one that booted.",
    ("inspector", "default_hooks"): "Inspection also runs cpus, memory and root-device.",
    ("ipmi", "min_command_interval"): "A BMC gets no rest between commands, not 5 s.",
    ("neutron", "allow_disabling_power_off"): "A node with disable_power_off may use the neutron interface.",
    ("redfish", "connect_timeout"): "A BMC gets 4 s to accept a connection, not 30.",
    ("redfish", "read_timeout"): "A BMC gets 20 s to answer a read, not 60.",
}


def entry_for(section: str, name: str) -> Entry | None:
    return find(OPTIONS.get(section, ()), name)

# shellcheck shell=bash
# The DevStack plugin: see doc/openstack.md. DevStack sources it as `plugin.sh MODE [PHASE]`.

function install_ironic_lite {
    setup_develop "$IRONIC_LITE_DIR"
    pip_install_gr python-ironicclient
}

function _ironic_lite_set {
    if [[ -n $3 ]]; then
        iniset "$IRONIC_LITE_CONF" "$@"
    fi
}

function configure_ironic_lite {
    local group purpose
    sudo install -d -m 700 -o "$STACK_USER" "$IRONIC_LITE_STATE_PATH"
    sudo install -d -o "$STACK_USER" "$(dirname "$IRONIC_LITE_CONF")"
    install -m 600 /dev/null "$IRONIC_LITE_CONF"

    _ironic_lite_set DEFAULT debug "$ENABLE_DEBUG_LOG_LEVEL"
    _ironic_lite_set DEFAULT state_path "$IRONIC_LITE_STATE_PATH"
    _ironic_lite_set DEFAULT my_ip "$IRONIC_LITE_PROVISIONING_IP"
    _ironic_lite_set DEFAULT default_network_interface "$IRONIC_LITE_NETWORK_INTERFACE"
    _ironic_lite_set api host_ip "$(ipv6_unquote "$SERVICE_LISTEN_ADDRESS")"
    _ironic_lite_set api port "$IRONIC_LITE_PORT"
    _ironic_lite_set provisioning port "$IRONIC_LITE_PROVISIONING_PORT"
    _ironic_lite_set conductor deploy_kernel "$IRONIC_LITE_DEPLOY_KERNEL"
    _ironic_lite_set conductor deploy_ramdisk "$IRONIC_LITE_DEPLOY_RAMDISK"
    _ironic_lite_set database connection "$(database_connection_url ironic_lite)"
    iniset_rpc_backend ironic_lite "$IRONIC_LITE_CONF"

    _ironic_lite_set DEFAULT auth_strategy keystone
    # Nova's user has the service role, and works on every project's nodes.
    _ironic_lite_set DEFAULT rbac_service_role_elevated_access True
    _ironic_lite_set DEFAULT rbac_service_project_name "$SERVICE_PROJECT_NAME"
    configure_keystone_authtoken_middleware "$IRONIC_LITE_CONF" ironic
    for group in glance neutron nova; do
        if is_service_enabled $group; then
            configure_keystone_authtoken_middleware "$IRONIC_LITE_CONF" ironic $group
            _ironic_lite_set $group region_name "$REGION_NAME"
        fi
    done
    for purpose in provisioning cleaning inspection rescuing servicing; do
        _ironic_lite_set neutron ${purpose}_network "$IRONIC_LITE_RAMDISK_NETWORK"
    done
}

function register_ironic_lite {
    # Beside the service role, it needs admin to read every project's images.
    create_service_user ironic admin
    get_or_create_service ironic baremetal "Bare metal provisioning"
    get_or_create_endpoint baremetal "$REGION_NAME" "$IRONIC_LITE_URL"
}

function start_ironic_lite {
    local bin
    bin=$(get_python_exec_prefix)
    recreate_database ironic_lite
    "$bin/ironic-lite-dbsync" --config-file "$IRONIC_LITE_CONF" upgrade
    run_process il-cond "$bin/ironic-lite-conductor --config-file $IRONIC_LITE_CONF"
    run_process il-api "$bin/ironic-lite-api --config-file $IRONIC_LITE_CONF"
    if is_service_enabled il-api && ! wait_for_service "$SERVICE_TIMEOUT" "$IRONIC_LITE_URL"; then
        die $LINENO "ironic-lite's API did not start"
    fi
}

function connect_nova_to_ironic_lite {
    local file option
    for file in "$NOVA_CONF" "$NOVA_CPU_CONF"; do
        iniset "$file" DEFAULT compute_driver ironic.IronicDriver
        iniset "$file" DEFAULT force_config_drive True
        # Left from DevStack's own login, they would override parts of this one.
        for option in system_scope project_domain_id user_domain_id; do
            inidelete "$file" ironic $option
        done
        configure_keystone_authtoken_middleware "$file" nova ironic
        iniset "$file" ironic region_name "$REGION_NAME"
    done
    # It may have given up while there was no API.
    stop_nova_compute || true
    start_nova_compute
}

if is_service_enabled il-api il-cond; then
    case "$1 ${2:-}" in
        "stack install")
            echo_summary "Installing ironic-lite"
            install_ironic_lite
            ;;
        "stack post-config")
            echo_summary "Configuring ironic-lite"
            configure_ironic_lite
            register_ironic_lite
            ;;
        "stack extra")
            # Not sooner: local.conf's post-config sections are merged after that phase, and during it
            # DevStack may still be writing to Nova's files.
            echo_summary "Starting ironic-lite"
            start_ironic_lite
            if is_service_enabled n-cpu && [[ $VIRT_DRIVER == ironic ]]; then
                connect_nova_to_ironic_lite
            fi
            ;;
        "unstack "*)
            stop_process il-api
            stop_process il-cond
            ;;
        "clean "*)
            # The catalog, the users and the database go with DevStack's own databases.
            sudo rm -rf "$IRONIC_LITE_STATE_PATH" "$IRONIC_LITE_CONF"
            ;;
    esac
fi

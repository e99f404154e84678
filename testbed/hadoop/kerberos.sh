# The KDC of the kerberos profile. scripts/cluster sources this.
# shellcheck shell=bash disable=SC2154

# Makes a realm, starts its KDC, and gets tickets for this user and for HDFS's superuser.
start_kdc() {
    local kdc=$state/kdc realm=MAPMILL.TEST principal
    PATH=$PATH:/usr/sbin
    need krb5kdc kadmin.local kinit
    mkdir -m 700 "$kdc"
    cat >"$state/conf/krb5.conf" <<END
[libdefaults]
    default_realm = $realm
    dns_lookup_kdc = false
    dns_canonicalize_hostname = false
    rdns = false
    udp_preference_limit = 1
[realms]
    $realm = {
        kdc = $master:8888
        kdc_listen = $master:8888
        kdc_tcp_listen = $master:8888
        database_name = $kdc/principals
        key_stash_file = $kdc/stash
    }
[logging]
    kdc = STDERR
END
    export KRB5_CONFIG=$state/conf/krb5.conf KRB5_KDC_PROFILE=$state/conf/krb5.conf
    {
        kdb5_util create -s -P "$RANDOM$RANDOM$RANDOM"
        for principal in hadoop/cluster:hadoop HTTP/cluster:hadoop "$(id -un):user"; do
            kadmin.local addprinc -randkey "${principal%:*}"
            kadmin.local ktadd -k "$kdc/${principal#*:}.keytab" "${principal%:*}"
        done
    } >"$state/logs/realm.log" 2>&1 || fail "cannot make a realm: see $state/logs/realm.log"
    setsid krb5kdc -n -P "$state/conf/kdc.pid" </dev/null >"$state/logs/KDC.log" 2>&1 &
    echo $! >"$state/pids/KDC"
    until [[ -s $state/conf/kdc.pid ]] || [[ ! -d /proc/$! ]]; do sleep 0.1; done
    kinit -kt "$kdc/user.keytab" -c "$kdc/user.ticket" "$(id -un)"
    export KRB5CCNAME=$kdc/hadoop.ticket
    kinit -kt "$kdc/hadoop.keytab" hadoop/cluster
}

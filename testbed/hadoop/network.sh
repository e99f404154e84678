# The network of the split profile. scripts/cluster sources this.
#
# Each address is in a network namespace of its own, and a bridge in the master's joins them. None has a way out.
# shellcheck shell=bash disable=SC2154

namespace() {
    echo "mapmill-$1"
}

make_network() {
    local node hub
    need ip nsenter
    hub=$(namespace "$master")
    for node in "$master" "${!racks[@]}"; do
        ip netns add "$(namespace "$node")" || fail "the split profile needs root"
        ip -netns "$(namespace "$node")" -batch - <<END
link set lo up
address del 127.0.0.1/8 dev lo
address add 127.0.0.1/32 dev lo
END
        ip netns exec "$(namespace "$node")" sysctl --quiet net.ipv4.conf.all.route_localnet=1
        if [[ $node == "$master" ]]; then
            ip -netns "$hub" link add wire type bridge
        else
            ip -netns "$hub" link add "port${node##*.}" up master wire type veth peer wire netns "$(namespace "$node")"
        fi
        ip -netns "$(namespace "$node")" address add "$node/24" dev wire scope global
        ip -netns "$(namespace "$node")" link set wire up
    done
}

remove_network() {
    local node
    for node in "$master" "${!racks[@]}"; do
        [[ ! -e /run/netns/$(namespace "$node") ]] || ip netns delete "$(namespace "$node")"
    done
}

# Replaces this shell with a command, in a node's namespace if it has one: NODE COMMAND...
exec_on() {
    [[ ! -e /run/netns/$(namespace "$1") ]] || exec nsenter "--net=/run/netns/$(namespace "$1")" "${@:2}"
    exec "${@:2}"
}

# Off the bridge, a node's packets vanish without an error: NODE
cut_off() {
    ip -netns "$(namespace "$master")" link set "port${1##*.}" nomaster
}

heal() {
    ip -netns "$(namespace "$master")" link set "port${1##*.}" master wire
}

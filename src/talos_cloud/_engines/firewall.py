"""The nftables rules that keep containers on one machine from each other, the machine and its private network."""

import contextlib
import ipaddress
import re

from talos_cloud._core.config import Hosting

CLOSED = (
    "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16/32", "169.254.0.0/16", "172.16.0.0/12",
    "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3",
)  # fmt: skip
_RESOLVERS = ("/run/systemd/resolve/resolv.conf", "/etc/resolv.conf")


def name_servers(wish: Hosting) -> list[str]:
    """One on the machine's loopback is out of a container's reach."""
    if wish.dns is not None:
        return list(wish.dns)
    for path in _RESOLVERS:
        with contextlib.suppress(OSError), open(path) as file:
            if found := re.findall(r"^nameserver\s+(?!127\.)(\d+\.\d+\.\d+\.\d+)", file.read(), re.M):
                return found
    return []


def rules(wish: Hosting, bridge: str, gateway: str) -> str:
    """They replace the earlier ones in one step. Answers to the server's own connections are let through."""
    closed = ipaddress.collapse_addresses(ipaddress.IPv4Network(one) for one in (*CLOSED, *wish.closed, wish.subnet))
    lookups = "\n".join(
        f"ip daddr {server} meta l4proto {{ tcp, udp }} th dport 53 accept" for server in name_servers(wish)
    )
    return f"""
        table inet talos
        delete table inet talos
        table inet talos {{
            chain input {{
                type filter hook input priority -10
                iifname != "{bridge}" iifname != "lo" ip daddr {gateway} drop
                iifname != "{bridge}" accept
                ct direction reply accept
                ip daddr {gateway} tcp dport {wish.inner_port} accept
                meta l4proto tcp reject with tcp reset
                drop
            }}
            chain forward {{
                type filter hook forward priority -10
                iifname != "{bridge}" oifname "{bridge}" ct direction original drop
                iifname != "{bridge}" accept
                meta nfproto ipv6 drop
                {lookups}
                ip daddr {{ {", ".join(map(str, closed))} }} reject
                tcp dport 25 reject
            }}
        }}
        table bridge talos
        delete table bridge talos
        table bridge talos {{
            chain prerouting {{
                type filter hook prerouting priority -210
                ip saddr {wish.subnet} ip daddr {wish.subnet} ip daddr != {gateway} drop
            }}
            chain forward {{
                type filter hook forward priority -10
                ip saddr {wish.subnet} drop
                arp saddr ip {wish.subnet} drop
            }}
        }}
    """

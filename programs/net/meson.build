net_sources = files('device.c', 'firewall.c', 'main.c')
net_dependencies = [proxy_protocol, dependency('libmnl'), dependency('libnftnl'), dependency('libnl-route-3.0')]

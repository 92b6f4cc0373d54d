/* In nft's words:
 *
 *     table inet astbox {
 *         chain divert { type nat hook output priority -100
 *             ip daddr ALLOWED tcp dport PORT redirect to :TRANSPARENT_PORT    (for each)
 *         }
 *         chain guard { type filter hook output priority 0; policy drop
 *             oif lo accept
 *             ip daddr 127.0.0.0/8 accept      (diverted: oif still names the old device)
 *             tcp flags & syn == 0 drop
 *             meta nfproto ipv4 log group FIREWALL_LOG_GROUP
 *             meta l4proto tcp reject with tcp reset
 *             reject with icmpx admin-prohibited
 *         }
 *     }
 *
 * At L4:2 the list can change, so `divert` takes all TCP that would leave the sandbox. */
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

/* The kernel's headers give way to libc's only if they come second. */
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "common/fd.h"
#include "programs/net/net.h"

#define TABLE "astbox"

enum {
    BATCH_BYTES = 65536, /* well within a socket's send buffer */
    MESSAGE_BYTES = 4096,
    LOOPBACK_DEVICE = 1,
    DIVERT_PRIORITY = -100,
    LOGGED_BYTES = 64, /* the longest IPv4 header, and the ports */
};

struct batch {
    struct mnl_socket *netlink;
    int failure; /* the first errno */
    size_t length;
    _Alignas(struct nlmsghdr) char bytes[BATCH_BYTES + 2 * MESSAGE_BYTES];
};

static void *checked(void *allocated)
{
    if (!allocated)
        out_of_memory();
    return allocated;
}

/* The kernel has dealt with a message by the time that it is sent, and answers only failures. */
static int exchange(struct mnl_socket *netlink, const void *bytes, size_t length)
{
    _Alignas(struct nlmsghdr) char answer[2 * MESSAGE_BYTES];
    if (mnl_socket_sendto(netlink, bytes, length) < 0)
        return -1;
    ssize_t got = mnl_socket_recvfrom(netlink, answer, sizeof answer);
    if (got < 0)
        return errno == EAGAIN ? 0 : -1;
    return mnl_cb_run(answer, (size_t)got, 0, 0, NULL, NULL) < 0 ? -1 : 0;
}

static void commit(struct batch *batch)
{
    batch->length += nftnl_batch_end(batch->bytes + batch->length, 0)->nlmsg_len;
    if (batch->failure == 0 && exchange(batch->netlink, batch->bytes, batch->length) < 0)
        batch->failure = errno;
    batch->length = 0;
}

static struct nlmsghdr *begin_message(struct batch *batch, uint16_t type)
{
    if (batch->length > BATCH_BYTES)
        commit(batch);
    if (batch->length == 0)
        batch->length = nftnl_batch_begin(batch->bytes, 0)->nlmsg_len;
    uint16_t flags = NLM_F_CREATE | (type == NFT_MSG_NEWRULE ? NLM_F_APPEND : 0);
    return nftnl_nlmsg_build_hdr(batch->bytes + batch->length, type, NFPROTO_INET, flags, 0);
}

static void add_table(struct batch *batch)
{
    struct nftnl_table *table = checked(nftnl_table_alloc());
    nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
    struct nlmsghdr *message = begin_message(batch, NFT_MSG_NEWTABLE);
    nftnl_table_nlmsg_build_payload(message, table);
    batch->length += message->nlmsg_len;
    nftnl_table_free(table);
}

static void add_chain(struct batch *batch, const char *name, const char *type, int priority,
                      uint32_t otherwise)
{
    struct nftnl_chain *chain = checked(nftnl_chain_alloc());
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, type);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_LOCAL_OUT);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, priority);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, otherwise);
    struct nlmsghdr *message = begin_message(batch, NFT_MSG_NEWCHAIN);
    nftnl_chain_nlmsg_build_payload(message, chain);
    batch->length += message->nlmsg_len;
    nftnl_chain_free(chain);
}

static struct nftnl_rule *new_rule(const char *chain)
{
    struct nftnl_rule *rule = checked(nftnl_rule_alloc());
    nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chain);
    return rule;
}

static void add_rule(struct batch *batch, struct nftnl_rule *rule)
{
    struct nlmsghdr *message = begin_message(batch, NFT_MSG_NEWRULE);
    nftnl_rule_nlmsg_build_payload(message, rule);
    batch->length += message->nlmsg_len;
    nftnl_rule_free(rule);
}

static struct nftnl_expr *step(struct nftnl_rule *rule, const char *kind)
{
    struct nftnl_expr *expression = checked(nftnl_expr_alloc(kind));
    nftnl_rule_add_expr(rule, expression);
    return expression;
}

static void compare(struct nftnl_rule *rule, uint32_t relation, const void *value, uint32_t size)
{
    struct nftnl_expr *test = step(rule, "cmp");
    nftnl_expr_set_u32(test, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(test, NFTNL_EXPR_CMP_OP, relation);
    nftnl_expr_set(test, NFTNL_EXPR_CMP_DATA, value, size);
}

static void match_meta(struct nftnl_rule *rule, uint32_t key, const void *value, uint32_t size)
{
    struct nftnl_expr *load = step(rule, "meta");
    nftnl_expr_set_u32(load, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(load, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(rule, NFT_CMP_EQ, value, size);
}

static void load_field(struct nftnl_rule *rule, uint32_t header, uint32_t offset, uint32_t size)
{
    struct nftnl_expr *load = step(rule, "payload");
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_LEN, size);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static void match_addresses(struct nftnl_rule *rule, uint32_t first, uint32_t count)
{
    match_meta(rule, NFT_META_NFPROTO, &(uint8_t){NFPROTO_IPV4}, 1);
    load_field(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), sizeof first);
    compare(rule, NFT_CMP_GTE, &(uint32_t){htonl(first)}, sizeof first);
    compare(rule, NFT_CMP_LTE, &(uint32_t){htonl(first + count - 1)}, sizeof first);
}

static void match_all_but_syn(struct nftnl_rule *rule)
{
    const uint8_t zero = 0;
    match_meta(rule, NFT_META_L4PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    load_field(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
    struct nftnl_expr *mask = step(rule, "bitwise");
    nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_LEN, 1);
    nftnl_expr_set_u8(mask, NFTNL_EXPR_BITWISE_MASK, TH_SYN);
    nftnl_expr_set_u8(mask, NFTNL_EXPR_BITWISE_XOR, zero);
    compare(rule, NFT_CMP_EQ, &zero, 1);
}

static void add_deciding(struct batch *batch, struct nftnl_rule *rule, uint32_t decision)
{
    struct nftnl_expr *verdict = step(rule, "immediate");
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_VERDICT, decision);
    add_rule(batch, rule);
}

static void add_rejecting(struct batch *batch, struct nftnl_rule *rule, uint32_t type, uint8_t code)
{
    struct nftnl_expr *reject = step(rule, "reject");
    nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE, type);
    nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, code);
    add_rule(batch, rule);
}

static void add_guard(struct batch *batch)
{
    add_chain(batch, "guard", "filter", 0, NF_DROP);

    struct nftnl_rule *rule = new_rule("guard");
    match_meta(rule, NFT_META_OIF, &(uint32_t){LOOPBACK_DEVICE}, sizeof(uint32_t));
    add_deciding(batch, rule, NF_ACCEPT);

    rule = new_rule("guard");
    match_addresses(rule, IN_LOOPBACKNET << 24, 1 << 24);
    add_deciding(batch, rule, NF_ACCEPT);

    /* NAT skips what conntrack calls invalid, such as the late FIN of a connection that it has
     * forgotten. That is no attempt to connect, and must not count as a refusal. */
    rule = new_rule("guard");
    match_all_but_syn(rule);
    add_deciding(batch, rule, NF_DROP);

    rule = new_rule("guard");
    match_meta(rule, NFT_META_NFPROTO, &(uint8_t){NFPROTO_IPV4}, 1);
    struct nftnl_expr *log = step(rule, "log");
    nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_GROUP, FIREWALL_LOG_GROUP);
    nftnl_expr_set_u32(log, NFTNL_EXPR_LOG_SNAPLEN, LOGGED_BYTES);
    nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_QTHRESHOLD, 1); /* or it comes a second late */
    add_rule(batch, rule);

    rule = new_rule("guard");
    match_meta(rule, NFT_META_L4PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    add_rejecting(batch, rule, NFT_REJECT_TCP_RST, 0);
    add_rejecting(batch, new_rule("guard"), NFT_REJECT_ICMPX_UNREACH,
                  NFT_REJECT_ICMPX_ADMIN_PROHIBITED);
}

/* A PORT of 0 stands for every other. */
static void divert(struct batch *batch, uint32_t first, uint32_t count, uint16_t port)
{
    struct nftnl_rule *rule = new_rule("divert");
    match_addresses(rule, first, count);
    match_meta(rule, NFT_META_L4PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    load_field(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, dest), sizeof port);
    compare(rule, port ? NFT_CMP_EQ : NFT_CMP_NEQ, &(uint16_t){htons(port)}, sizeof port);

    struct nftnl_expr *listener = step(rule, "immediate");
    nftnl_expr_set_u32(listener, NFTNL_EXPR_IMM_DREG, NFT_REG_1);
    nftnl_expr_set_u16(listener, NFTNL_EXPR_IMM_DATA, htons(TRANSPARENT_PORT));
    nftnl_expr_set_u32(step(rule, "redir"), NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1);
    add_rule(batch, rule);
}

/* A wildcard's port is open on its own block, and on those of the names beneath it. */
static void open_destination(struct batch *batch, const struct policy *policy,
                             struct destination to)
{
    uint32_t address = 0;
    if (host_is_loopback(to.host, &address))
        return;
    if (host_is_address(to.host, &address))
        divert(batch, address, 1, to.port);
    for (size_t block = 0; block < policy->names.count; block++) {
        if (!host_matches(to.host, policy->names.items[block]))
            continue;
        divert(batch, block_address(block), NAMES_PER_BLOCK, to.port);
        struct address_range extra = policy_extra_addresses(policy, block);
        if (extra.count > 0)
            divert(batch, extra.first, extra.count, to.port);
    }
}

static void open_listed(struct batch *batch, const struct policy *policy)
{
    list_each(allowed, policy->config.allowed)
        open_destination(batch, policy, *allowed);
    list_each(route, policy->config.routes) {
        open_destination(batch, policy, route->upstream);
        if (route->alias.host)
            open_destination(batch, policy, route->alias);
    }
}

static void open_all(struct batch *batch)
{
    const uint32_t loopback = IN_LOOPBACKNET << 24;
    const uint32_t beyond = loopback + (1 << 24);
    divert(batch, 0, loopback, 0);
    divert(batch, beyond, DEVICE_ADDRESS - beyond, 0);
    divert(batch, DEVICE_ADDRESS + 1, UINT32_MAX - DEVICE_ADDRESS, 0);
}

static struct mnl_socket *open_netfilter(void)
{
    struct mnl_socket *netlink = mnl_socket_open2(NETLINK_NETFILTER, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (netlink && mnl_socket_bind(netlink, 0, MNL_SOCKET_AUTOPID) < 0) {
        mnl_socket_close(netlink);
        return NULL;
    }
    return netlink;
}

int firewall_create(const struct policy *policy, struct error *err)
{
    struct batch batch = {.netlink = open_netfilter()};
    if (!batch.netlink)
        return fail_errno(err, "cannot talk to the kernel's firewall");
    add_table(&batch);
    add_guard(&batch);
    add_chain(&batch, "divert", "nat", DIVERT_PRIORITY, NF_ACCEPT);
    if (policy->can_change)
        open_all(&batch);
    else
        open_listed(&batch, policy);
    commit(&batch);
    mnl_socket_close(batch.netlink);
    if (batch.failure)
        return fail(err,
                    "cannot load the firewall: %s; the kernel needs nftables with its nat, "
                    "redir, reject and log modules",
                    strerror(batch.failure));
    return 0;
}

int firewall_open_log(struct error *err)
{
    _Alignas(struct nlmsghdr) char bytes[MESSAGE_BYTES] = {0};
    struct nlmsghdr *message = mnl_nlmsg_put_header(bytes);
    message->nlmsg_type = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG;
    message->nlmsg_flags = NLM_F_REQUEST;
    struct nfgenmsg *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
    header->res_id = htons(FIREWALL_LOG_GROUP);
    const struct nfulnl_msg_config_cmd command = {NFULNL_CFG_CMD_BIND};
    mnl_attr_put(message, NFULA_CFG_CMD, sizeof command, &command);

    struct mnl_socket *netlink = open_netfilter();
    if (!netlink)
        return fail_errno(err, "cannot talk to the kernel's firewall");
    int log = exchange(netlink, message, message->nlmsg_len) < 0
                  ? -1
                  : fcntl(mnl_socket_get_fd(netlink), F_DUPFD_CLOEXEC, 0);
    if (log < 0)
        error_set(err, ERROR_FAILED, errno, "cannot read the firewall's log (nfnetlink_log)");
    mnl_socket_close(netlink);
    return log;
}

/* inet_proxy: hands a connect to the proxy, and gives the command the proxy's answer. */
#pragma once

#include "broker/socket_call.h"
#include "policy/address.h"

int inet_proxy_connect(const struct socket_call *request, const struct address *address,
                       uint16_t port);

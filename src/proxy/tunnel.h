/* tunnel: look at the first bytes of an open connection, then relay, terminate or close it. */
#pragma once

#include "proxy/conn.h"

/* For a connection that route_tunnel has opened. */
void tunnel_serve(struct conn *conn);

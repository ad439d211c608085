/* floor: what the kernel's mechanisms cost with no policy at all. None of these is a sandbox. */
#pragma once

#include <stdbool.h>

/* Each returns the exit status, and runs the program `argv` unless noted. */

/* cordon's filter, and a broker that lets every trapped call go on unread. */
int floor_empty_broker(char **argv);
/* The same, but it first learns which file the call is about. */
int floor_passing_broker(char **argv);
/* That, and then it makes the calls that unpack and delete a tree, without judging them. */
int floor_least_broker(char **argv);
/* The least broker and its program under the Landlock rules of cordon's broker. */
int floor_confined_broker(char **argv);
/* The empty broker, with every open trapped, as for a deny in the project without namespaces. */
int floor_empty_reader(char **argv);

/* cordon's namespaces, left empty, and its filter without traps. */
int floor_empty_namespaces(char **argv);
/* cordon's init, with one writable directory and a cover for each store in the home directory. */
int floor_guards(char **argv);

/* Relays one connection at a time, until it is killed. `argv` is ADDRESS FROM-PORT TO-PORT. */
int floor_relay(char **argv);
/* That relay behind a trapped connect, which gives the server's answer as cordon's does. */
int floor_blind_proxy(char **argv);

struct call;
typedef int floor_handler(const struct call *call, const unsigned long long *args);
/* Runs the program under a broker that answers with `handler`, or lets calls go on if it is NULL.
 */
int floor_broker(char **argv, floor_handler *handler);

/* Loads cordon's filter, and returns the listener if `traits` calls for one. Exits on failure. */
int floor_filter(unsigned traits);
/* Starts the program in a child, under the filter if `filtered`, and waits for it. */
int floor_run(char **argv, unsigned long namespaces, bool filtered);

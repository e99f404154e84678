/* Preloaded into each JVM, so that it behaves as a host whose only address is $CLUSTER_NODE.
 *
 * Hadoop's ShuffleHandler and MRAppMaster listen on every interface, and no setting stops them. This keeps them on
 * loopback, lets all nodes use the standard ports, and shows the NameNode which node each call comes from. */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct in_addr own_address(void) {
    const char *text = getenv("CLUSTER_NODE");
    struct in_addr address = {htonl(INADDR_LOOPBACK)};
    if (text) {
        inet_pton(AF_INET, text, &address);
    }
    return address;
}

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    if (address.__sockaddr__->sa_family != AF_INET || address.__sockaddr_in__->sin_addr.s_addr != INADDR_ANY) {
        return syscall(SYS_bind, socket, address.__sockaddr__, length);
    }
    struct sockaddr_in own = *address.__sockaddr_in__;
    own.sin_addr = own_address();
    return syscall(SYS_bind, socket, &own, sizeof own);
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    if (address.__sockaddr__->sa_family == AF_INET) {
        /* This fails, harmlessly, on a socket that is bound already. */
        struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = own_address()};
        syscall(SYS_bind, socket, &own, sizeof own);
    }
    return syscall(SYS_connect, socket, address.__sockaddr__, length);
}

/* Print each tick's predictions, with stock libzmq and msgpack-c.
 *
 *     cc subscriber.c -o subscriber $(pkg-config --cflags --libs libzmq msgpack)
 *     ./subscriber [ENDPOINT]
 */
#include <msgpack.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

static void print_predictions(msgpack_object_map tick) {
    for (msgpack_object_kv *field = tick.ptr; field < tick.ptr + tick.size; field++) {
        msgpack_object_str key = field->key.via.str;
        if (key.size == strlen("predictions") && !memcmp(key.ptr, "predictions", key.size)) {
            msgpack_object_print(stdout, field->val);
            puts("");
            fflush(stdout);
        }
    }
}

int main(int argc, char **argv) {
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "tick", 4);
    if (zmq_connect(socket, argc > 1 ? argv[1] : "tcp://127.0.0.1:9872") != 0) {
        perror("cannot connect");
        return 1;
    }
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    msgpack_unpacked tick;
    msgpack_unpacked_init(&tick);
    while (zmq_msg_recv(&frame, socket, 0) >= 0) {
        if (zmq_msg_more(&frame))
            continue; /* the topic */
        if (msgpack_unpack_next(&tick, zmq_msg_data(&frame), zmq_msg_size(&frame), NULL) > 0 &&
            tick.data.type == MSGPACK_OBJECT_MAP)
            print_predictions(tick.data.via.map);
    }
    return 1;
}

// A loop with two entries: a run-length decoder that resumes where an earlier launch stopped,
// which may be in the middle of a run. GPUs need structured control flow, so the back end has to
// rewrite it: see the steps `fix-irreducible` and `structurizecfg`.

typedef struct {
    uint cursor;    // the next word of the input
    uint remaining; // copies of `value` still owed
    uint value;
} Decoder;

// Each word of `runs` holds a length less one in its low byte, and the value above it.
__kernel void decode_runs(__global uint *output, __global Decoder *decoders,
                          __global const uint *runs, uint room)
{
    uint stream = get_global_id(0);
    Decoder d = decoders[stream];
    __global uint *out = output + stream * room;
    __global uint *end = out + room;
    uint word;

    if (room == 0)
        return;
    if (d.remaining > 0)
        goto copy;

next_run:
    word = runs[d.cursor++];
    if (word == 0)
        goto stop;
    d.value = word >> 8;
    d.remaining = (word & 0xff) + 1;

copy:
    *out++ = d.value;
    d.remaining--;
    if (out == end)
        goto stop;
    if (d.remaining > 0)
        goto copy;
    goto next_run;

stop:
    decoders[stream] = d;
}

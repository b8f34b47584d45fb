// Divergent: neighbours take other branches, and loop for very different times.
kernel void collatz(global uint *steps, global const uint *starts)
{
    size_t i = get_global_id(0);
    ulong n = starts[i];
    uint count = 0;
    for (; n != 1; count++) {
        if (n & 1)
            n = 3 * n + 1;
        else
            n >>= 1;
    }
    steps[i] = count;
}

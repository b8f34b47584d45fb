// y = a * x + y: the smallest kernel with a branch, a load and a store.

__kernel void saxpy(__global float *y, __global const float *x, float a, uint count)
{
    uint i = get_global_id(0);

    // The launch is rounded up to whole work-groups.
    if (i < count)
        y[i] = a * x[i] + y[i];
}

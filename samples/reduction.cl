// Sums an array: each work-group folds its share in local memory and writes one partial sum.
// The barrier inside the loop must stay where every work-item reaches it.

#define GROUP_SIZE 64

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void reduce_sum(__global float *partial_sums, __global const float *values, uint count)
{
    __local float sums[GROUP_SIZE];
    uint lane = get_local_id(0);

    float sum = 0.0f;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        sum += values[i];
    sums[lane] = sum;

    for (uint width = get_local_size(0) / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width)
            sums[lane] += sums[lane + width];
    }

    if (lane == 0)
        partial_sums[get_group_id(0)] = sums[0];
}

// Streaming: each work-item reads a little, computes a little and writes once.
kernel void stream(global float *out, global const float *x, global const float *y, float gain)
{
    size_t i = get_global_id(0), n = get_global_size(0);
    float left = x[i == 0 ? i : i - 1], right = x[i + 1 == n ? i : i + 1];
    out[i] = gain * (0.25f * left + 0.5f * x[i] + 0.25f * right) + y[i];
}

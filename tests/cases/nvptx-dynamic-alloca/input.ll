define ptx_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  %scratch = alloca float, i32 %n
  store volatile float 1.0, ptr %scratch
  %first = load volatile float, ptr %scratch
  store float %first, ptr addrspace(1) %out
  ret void
}

@old_name = alias void (ptr addrspace(1), float), ptr @k

define ptx_kernel void @k(ptr addrspace(1) %out, float %x) {
  %twice = fadd float %x, %x
  store float %twice, ptr addrspace(1) %out
  ret void
}

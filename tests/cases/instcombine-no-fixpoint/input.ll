define amdgpu_kernel void @k(ptr addrspace(1) %flag, ptr addrspace(1) %out, float %x) {
  %kept = alloca float, addrspace(5)
  store i16 1, ptr addrspace(1) %flag
  store float %x, ptr addrspace(5) %kept
  store i16 2, ptr addrspace(1) %flag
  %back = load float, ptr addrspace(5) %kept
  store float %back, ptr addrspace(1) %out
  ret void
}

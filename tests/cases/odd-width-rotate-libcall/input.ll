declare i96 @llvm.fshr.i96(i96, i96, i96)

define amdgpu_kernel void @k(ptr addrspace(1) %state, ptr addrspace(1) %steps) {
  %old = load i96, ptr addrspace(1) %state
  %by = load i96, ptr addrspace(1) %steps
  %new = call i96 @llvm.fshr.i96(i96 %old, i96 %old, i96 %by)
  store i96 %new, ptr addrspace(1) %state
  ret void
}

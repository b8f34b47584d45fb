declare double @llvm.log2.f64(double)

define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load double, ptr addrspace(1) %p
  %bits = call double @llvm.log2.f64(double %x)
  store double %bits, ptr addrspace(1) %p
  ret void
}

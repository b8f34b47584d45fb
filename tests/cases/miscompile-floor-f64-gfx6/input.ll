target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out, double %x) {
entry:
  %floor = call double @llvm.floor.f64(double %x)
  store double %floor, ptr addrspace(1) %out
  ret void
}

declare double @llvm.floor.f64(double)

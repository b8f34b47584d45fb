@count = addrspace(7) global i32 0

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %n = load i32, ptr addrspace(7) @count
  store i32 %n, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %high.at = getelementptr i16, ptr addrspace(1) %in, i64 9
  %high = load i16, ptr addrspace(1) %high.at, align 2
  %row = getelementptr i16, ptr addrspace(1) %in, i64 6
  %low.at = getelementptr i16, ptr addrspace(1) %row, i64 2
  %low = load i16, ptr addrspace(1) %low.at, align 4
  %high.wide = zext i16 %high to i32
  %low.wide = zext i16 %low to i32
  %shifted = shl i32 %high.wide, 16
  %word = or i32 %low.wide, %shifted
  store i32 %word, ptr addrspace(1) %out
  ret void
}

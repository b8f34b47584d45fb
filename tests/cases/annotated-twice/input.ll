declare i32 @llvm.amdgcn.workitem.id.x()
declare { i1, i64 } @llvm.amdgcn.if.i64(i1)
declare void @llvm.amdgcn.end.cf.i64(i64)

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %leader = icmp eq i32 %id, 0
  %branch = call { i1, i64 } @llvm.amdgcn.if.i64(i1 %leader)
  %any = extractvalue { i1, i64 } %branch, 0
  %mask = extractvalue { i1, i64 } %branch, 1
  %chosen = select i1 %any, i32 %id, i32 5
  store i32 %chosen, ptr addrspace(1) %out
  call void @llvm.amdgcn.end.cf.i64(i64 %mask)
  ret void
}

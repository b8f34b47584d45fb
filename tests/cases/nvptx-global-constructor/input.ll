@seed = addrspace(1) global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 100, ptr @set_seed, ptr null }]

define void @set_seed() {
  store i32 7, ptr addrspace(1) @seed
  ret void
}

//! `Object` for the vectors, matrices and rotations of `glam`.

macro_rules! glam_leaves {
    ($($name:ident)*) => { leaves!($(glam::$name),*); };
}

glam_leaves! {
    Vec2 Vec3 Vec3A Vec4 Mat2 Mat3 Mat3A Mat4 Quat Affine2 Affine3A
    DVec2 DVec3 DVec4 DMat2 DMat3 DMat4 DQuat DAffine2 DAffine3
    I8Vec2 I8Vec3 I8Vec4 U8Vec2 U8Vec3 U8Vec4 I16Vec2 I16Vec3 I16Vec4 U16Vec2 U16Vec3 U16Vec4
    IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 I64Vec2 I64Vec3 I64Vec4 U64Vec2 U64Vec3 U64Vec4
    USizeVec2 USizeVec3 USizeVec4 BVec2 BVec3 BVec3A BVec4 BVec4A EulerRot
}

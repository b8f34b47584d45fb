// A small path tracer, built like the large ones: spheres lit by each other and by the sky, with
// materials that are programs for a stack machine.
//
// The sample loop holds the bounce loop, which holds the intersection loop and the interpreter's
// loop. Once everything is inlined, the interpreter's registers, the random state and the path's
// weight all travel round those loops in PHI cycles.
//
// Launch `render` over width x height work-items. The scene is built in.

#define MAX_BOUNCES 8
#define ROULETTE_AFTER 3
#define STACK_SIZE 4
#define RAY_OFFSET 1e-3f
#define FAR 1e30f

// Scene

typedef struct {
    float3 origin;
    float3 direction; // of unit length
} Ray;

typedef struct {
    float x, y, z, radius;
    int shader; // where its program starts in `programs`
} Sphere;

typedef struct {
    float3 position;
    float3 normal;   // faces the ray
    float3 incoming; // the ray's direction
    bool inside;
} Surface;

typedef enum { ABSORB, DIFFUSE, METAL, GLASS } Scattering;

// What a shader says of one point.
typedef struct {
    Scattering scattering;
    float3 color;
    float3 emission;
    float parameter; // a metal's roughness, or a glass's index of refraction
} Material;

typedef enum {
    OP_END,
    OP_CONSTANT,       // push (x, y, z)
    OP_POSITION,       // push the point
    OP_NORMAL,         // push its normal
    OP_SCALE,          // multiply the top by (x, y, z)
    OP_ADD,            // replace the top two by their sum
    OP_MIX,            // replace a, b, t by a blend of a and b
    OP_CHECKER,        // replace a point by 0 or 1
    OP_NOISE,          // replace a point by x octaves of noise
    OP_FRESNEL,        // push the reflectance of a coat whose index is x
    OP_SKIP_BY_CHANCE, // pop a probability, and with it skip x instructions
    OP_EMIT,           // pop a radiance
    OP_DIFFUSE,        // pop a colour
    OP_METAL,          // pop a colour; x is the roughness
    OP_GLASS,          // pop a colour; x is the index of refraction
} Opcode;

typedef struct {
    Opcode opcode;
    float x, y, z;
} Instruction;

enum { FLOOR = 0, MARBLE = 8, GOLD = 21, CRYSTAL = 24, LAMP = 27 };

__constant Instruction programs[] = {
    // FLOOR: tiles
    {OP_CONSTANT, 0.8f, 0.8f, 0.8f},
    {OP_CONSTANT, 0.1f, 0.2f, 0.3f},
    {OP_POSITION},
    {OP_SCALE, 1.0f, 0.0f, 1.0f},
    {OP_CHECKER},
    {OP_MIX},
    {OP_DIFFUSE},
    {OP_END},
    // MARBLE: veined stone under a clear coat
    {OP_FRESNEL, 1.5f},
    {OP_SKIP_BY_CHANCE, 8},
    {OP_CONSTANT, 0.9f, 0.85f, 0.8f},
    {OP_CONSTANT, 0.5f, 0.05f, 0.05f},
    {OP_POSITION},
    {OP_SCALE, 4.0f, 4.0f, 4.0f},
    {OP_NOISE, 4},
    {OP_MIX},
    {OP_DIFFUSE},
    {OP_END},
    {OP_CONSTANT, 1.0f, 1.0f, 1.0f},
    {OP_METAL, 0.0f},
    {OP_END},
    // GOLD
    {OP_CONSTANT, 1.0f, 0.75f, 0.3f},
    {OP_METAL, 0.15f},
    {OP_END},
    // CRYSTAL
    {OP_CONSTANT, 0.95f, 1.0f, 0.95f},
    {OP_GLASS, 1.5f},
    {OP_END},
    // LAMP: tinted by direction
    {OP_CONSTANT, 9.0f, 8.0f, 7.0f},
    {OP_NORMAL},
    {OP_ADD},
    {OP_EMIT},
    {OP_END},
};

__constant Sphere spheres[] = {
    {0.0f, -200.0f, 0.0f, 200.0f, FLOOR},
    {-2.2f, 1.0f, 0.0f, 1.0f, MARBLE},
    {0.0f, 1.0f, 0.6f, 1.0f, CRYSTAL},
    {2.2f, 1.0f, 0.0f, 1.0f, GOLD},
    {-1.0f, 6.0f, 2.0f, 1.2f, LAMP},
};

#define SPHERE_COUNT ((int)(sizeof spheres / sizeof spheres[0]))

// Random numbers

static uint scramble(uint x)
{
    x = (x ^ (x >> 15)) * 0x2c1b3c6du;
    x = (x ^ (x >> 12)) * 0x297a2d39u;
    return x ^ (x >> 15);
}

// The top 24 bits as a number in [0, 1).
static float unit_interval(uint bits)
{
    return (bits >> 8) * 0x1p-24f;
}

static float next_random(uint *state)
{
    *state += 0x9e3779b9u;
    return unit_interval(scramble(*state));
}

// Draws points in a cube until one falls in the unit ball.
static float3 random_direction(uint *state)
{
    float3 p;
    float squared;
    do {
        p.x = 2.0f * next_random(state) - 1.0f;
        p.y = 2.0f * next_random(state) - 1.0f;
        p.z = 2.0f * next_random(state) - 1.0f;
        squared = dot(p, p);
    } while (squared > 1.0f || squared < 1e-6f);
    return p * rsqrt(squared);
}

// Textures

static float checker(float3 p)
{
    int3 cell = convert_int3(floor(p));
    return (cell.x + cell.y + cell.z) & 1;
}

// Random values at whole coordinates, blended smoothly between them.
static float value_noise(float3 p)
{
    float3 base = floor(p);
    float3 t = p - base;
    t = t * t * (3.0f - 2.0f * t);
    uint3 cell = as_uint3(convert_int3(base));

    float sum = 0.0f;
    for (uint corner = 0; corner < 8; corner++) {
        uint dx = corner & 1, dy = (corner >> 1) & 1, dz = corner >> 2;
        float weight = (dx ? t.x : 1.0f - t.x) * (dy ? t.y : 1.0f - t.y) * (dz ? t.z : 1.0f - t.z);
        uint bits = scramble(cell.x + dx + scramble(cell.y + dy + scramble(cell.z + dz)));
        sum += weight * unit_interval(bits);
    }
    return sum;
}

static float fractal_noise(float3 p, int octaves)
{
    float sum = 0.0f, amplitude = 0.5f;
    for (int octave = 0; octave < octaves; octave++) {
        sum += amplitude * value_noise(p);
        p *= 2.0f;
        amplitude *= 0.5f;
    }
    return sum;
}

// Schlick's approximation of the share of light that a dielectric reflects.
static float fresnel(float cosine, float index)
{
    float r = (1.0f - index) / (1.0f + index);
    float m = 1.0f - cosine;
    return r * r + (1.0f - r * r) * m * m * m * m * m;
}

// The shader interpreter

// The top of the stack stays in a register; only what lies under it is in memory.
#define PUSH(value) (stack[depth++ % STACK_SIZE] = top, top = (value))
#define UNDER() stack[--depth % STACK_SIZE]

static Material run_shader(int counter, const Surface *surface, uint *random)
{
    Material material = {ABSORB, (float3)0.0f, (float3)0.0f, 0.0f};
    float3 stack[STACK_SIZE];
    float3 top = 0.0f;
    uint depth = 0;

    for (;;) {
        Instruction in = programs[counter++];
        float3 immediate = (float3)(in.x, in.y, in.z);

        switch (in.opcode) {
        case OP_CONSTANT:
            PUSH(immediate);
            break;
        case OP_POSITION:
            PUSH(surface->position);
            break;
        case OP_NORMAL:
            PUSH(surface->normal);
            break;
        case OP_SCALE:
            top *= immediate;
            break;
        case OP_ADD:
            top += UNDER();
            break;
        case OP_MIX: {
            float3 b = UNDER();
            float3 a = UNDER();
            top = mix(a, b, top);
            break;
        }
        case OP_CHECKER:
            top = checker(top);
            break;
        case OP_NOISE:
            top = fractal_noise(top, (int)in.x);
            break;
        case OP_FRESNEL:
            PUSH(fresnel(-dot(surface->incoming, surface->normal), in.x));
            break;
        case OP_SKIP_BY_CHANCE:
            if (next_random(random) < top.x)
                counter += (int)in.x;
            top = UNDER();
            break;
        case OP_EMIT:
            material.emission += top;
            top = UNDER();
            break;
        case OP_DIFFUSE:
        case OP_METAL:
        case OP_GLASS:
            material.scattering = DIFFUSE + (in.opcode - OP_DIFFUSE);
            material.color = top;
            material.parameter = in.x;
            top = UNDER();
            break;
        default:
            return material;
        }
    }
}

// Light transport

static float3 center_of(int sphere)
{
    return (float3)(spheres[sphere].x, spheres[sphere].y, spheres[sphere].z);
}

// Returns the nearest sphere along the ray, or -1, and fills in the point that was hit.
static int intersect(Ray ray, Surface *surface)
{
    int nearest = -1;
    float reach = FAR;

    for (int i = 0; i < SPHERE_COUNT; i++) {
        float3 to_center = center_of(i) - ray.origin;
        float along = dot(to_center, ray.direction);
        float3 across = to_center - along * ray.direction;
        float squared = spheres[i].radius * spheres[i].radius - dot(across, across);
        if (squared < 0.0f)
            continue;

        float half_chord = sqrt(squared);
        float t = along - half_chord > RAY_OFFSET ? along - half_chord : along + half_chord;
        if (t > RAY_OFFSET && t < reach) {
            reach = t;
            nearest = i;
        }
    }

    if (nearest >= 0) {
        surface->position = ray.origin + reach * ray.direction;
        surface->incoming = ray.direction;
        float3 outward = normalize(surface->position - center_of(nearest));
        surface->inside = dot(outward, ray.direction) > 0.0f;
        surface->normal = surface->inside ? -outward : outward;
    }
    return nearest;
}

// Chooses the direction in which the path goes on. Returns false if it ends here.
static bool scatter(const Material *material, const Surface *surface, uint *random, float3 *out)
{
    float cosine = -dot(surface->incoming, surface->normal);
    float3 mirrored = surface->incoming + 2.0f * cosine * surface->normal;

    switch (material->scattering) {
    case DIFFUSE:
        *out = surface->normal + 0.999f * random_direction(random);
        return true;
    case METAL:
        *out = mirrored + material->parameter * random_direction(random);
        return dot(*out, surface->normal) > 0.0f;
    case GLASS: {
        float ratio = surface->inside ? material->parameter : 1.0f / material->parameter;
        float squared = 1.0f - ratio * ratio * (1.0f - cosine * cosine);
        if (squared < 0.0f || next_random(random) < fresnel(cosine, material->parameter))
            *out = mirrored;
        else
            *out = ratio * surface->incoming + (ratio * cosine - sqrt(squared)) * surface->normal;
        return true;
    }
    default:
        return false;
    }
}

static float3 sky(float3 direction)
{
    return mix((float3)0.6f, (float3)(0.2f, 0.35f, 0.7f), fmax(direction.y, 0.0f));
}

static float3 trace_path(Ray ray, uint *random)
{
    float3 radiance = 0.0f;
    float3 weight = 1.0f;

    for (int bounce = 0; bounce < MAX_BOUNCES; bounce++) {
        Surface surface;
        int sphere = intersect(ray, &surface);
        if (sphere < 0)
            return radiance + weight * sky(ray.direction);

        Material material = run_shader(spheres[sphere].shader, &surface, random);
        radiance += weight * material.emission;

        float3 direction;
        if (!scatter(&material, &surface, random, &direction))
            break;
        weight *= material.color;

        // Russian roulette: dim paths end early, and the survivors make up for them.
        if (bounce >= ROULETTE_AFTER) {
            float survival = fmin(fmax(weight.x, fmax(weight.y, weight.z)), 1.0f);
            if (next_random(random) >= survival)
                break;
            weight /= survival;
        }

        ray.origin = surface.position;
        ray.direction = normalize(direction);
    }
    return radiance;
}

// Writes linear RGB, with alpha 1, row by row from the top.
__kernel void render(__global float4 *image, int width, int height, int samples)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;

    uint random = scramble(y * width + x + 1);
    float3 sum = 0.0f;

    for (int sample = 0; sample < samples; sample++) {
        float u = (x + next_random(&random) - 0.5f * width) / height;
        float v = (0.5f * height - y - next_random(&random)) / height;
        Ray ray = {(float3)(0.0f, 1.8f, 7.0f), normalize((float3)(u, v - 0.12f, -1.3f))};
        sum += trace_path(ray, &random);
    }
    image[y * width + x] = (float4)(sum / (float)max(samples, 1), 1.0f);
}

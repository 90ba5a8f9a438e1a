/* Makes sparse matrices, converts them, and takes them apart. */
#include "nn/sparse/matrix.h"

/* Its tensors are objects, so that one made while constructing serves in any trace. */
typedef struct {
    Compound compound;
    Entries outline;
    Object indices[2], values;
} Sparse;

static const char *const layout_names[] = {"torch.sparse_coo", "torch.sparse_csr",
                                           "torch.sparse_csc"};

bool is_sparse(Object object)
{
    return object.kind == OBJECT_OPAQUE && object.opaque_class == &sparse_class;
}

Entries sparse_of(Arguments *a, Object object)
{
    static const Sparse nothing;
    const Sparse *sparse = object_as_opaque(a->in, object, "the input", &sparse_class);
    sparse = sparse ? sparse : &nothing;
    Entries matrix = sparse->outline;
    for (int axis = 0; axis < 2; axis++)
        matrix.indices[axis] = object_as_tensor(a->in, sparse->indices[axis], "the indices");
    matrix.values = object_as_tensor(a->in, sparse->values, "the values");
    return matrix;
}

static Object wrap(Interpreter *in, Arena *arena, Entries matrix)
{
    Sparse *sparse = NEW(arena, Sparse);
    *sparse = (Sparse){{sparse_stand_in},
                       matrix,
                       {object_tensor(in, matrix.indices[0]), object_tensor(in, matrix.indices[1])},
                       object_tensor(in, matrix.values)};
    return object_opaque(&sparse_class, sparse);
}

Object give_sparse(Arguments *a, Entries matrix)
{
    return wrap(a->in, a->arena, matrix);
}

Entries sparse_transposed(Entries m)
{
    static const SparseLayout others[] = {SPARSE_COO, SPARSE_CSC, SPARSE_CSR};
    return (Entries){others[m.layout],
                     m.is_coalesced && m.layout != SPARSE_COO,
                     {m.sizes[1], m.sizes[0]},
                     {m.indices[1], m.indices[0]},
                     m.values};
}

/* Where each entry lies in the flattened dense matrix. */
static Value *sparse_positions(Graph *g, const Entries *m)
{
    return graph_add(g, graph_mul(g, m->indices[0], graph_size(g, m->sizes[1])), m->indices[1]);
}

Value *sparse_dense(Graph *g, const Entries *m)
{
    Value *flat = tally(g, sparse_positions(g, m), m->values, dim_mul(m->sizes[0], m->sizes[1]));
    return graph_reshape(g, flat, SHAPE(m->sizes[0], m->sizes[1]));
}

Entries sparse_coalesced(Arguments *a, Entries m, SparseLayout layout)
{
    Graph *g = a->g;
    if (layout == SPARSE_CSC)
        return sparse_transposed(sparse_coalesced(a, sparse_transposed(m), SPARSE_CSR));
    if (!m.is_coalesced || m.layout == SPARSE_CSC) {
        Value *positions = sparse_positions(g, &m), *order = graph_argsort(g, positions, 0, false);
        Value *is_first = starts_run(g, graph_index_select(g, positions, 0, order));
        Value *kept = graph_index_select(g, order, 0, true_positions(a, is_first));
        Value *runs = graph_sub(g, graph_cumsum(g, is_first, 0), graph_integer(g, 1));
        m.values = tally(g, runs, graph_index_select(g, m.values, 0, order), value_dim(kept, 0));
        for (int axis = 0; axis < 2; axis++)
            m.indices[axis] = graph_index_select(g, m.indices[axis], 0, kept);
    }
    m.layout = layout;
    m.is_coalesced = true;
    return m;
}

/* ---- Making them ---- */

static Object from_file(Interpreter *in, Arena *arena, Graph *g, const SparseMatrix *stored)
{
    return wrap(
        in, arena,
        (Entries){stored->layout,
                  false,
                  {dim_of(stored->sizes[0]), dim_of(stored->sizes[1])},
                  {graph_constant(g, &stored->indices[0]), graph_constant(g, &stored->indices[1])},
                  graph_constant(g, &stored->values)});
}

Object object_sparse(Interpreter *in, Graph *g, const SparseMatrix *matrix)
{
    return from_file(in, g->arena, g, matrix);
}

static Object load_npz(Arguments *a)
{
    Fence *const *fence = a->context;
    const char *path = arg_path(a, "file");
    Error *error = a->g->error;
    File file;
    SparseMatrix stored;
    if (refused(a))
        return NONE;
    if (fence_check(fence ? *fence : NULL, path, error) &&
        file_read(a->arena, path, &file, error) && scipy_read(a->arena, &file, &stored, error))
        return from_file(a->in, a->arena, a->g, &stored);
    error_place(error, a->g->place);
    return NONE;
}

void sparse_register_reader(Interpreter *in, Fence *const *fence)
{
    static const Native rows[] = {{"load_npz(file)", load_npz}, {0}};
    interpreter_register(in, "scipy.sparse", rows, (void *)fence);
}

/* The constructor's call, with tensors in place of lists. Its values come after `indices` others.
 */
static Arguments with_tensors(Arguments *a, int indices)
{
    Arguments call = call_copy(a);
    for (int i = 0; i <= indices; i++)
        if (call.values[i].kind != OBJECT_TENSOR)
            call.values[i] = give(
                a, tensor_of_object(a, call.values[i], i < indices ? DTYPE_INT64 : DTYPE_COUNT));
    return call;
}

static Value *arg_entries(Arguments *a)
{
    Value *values = arg_tensor(a, "values");
    if (value_rank(values) != 1)
        refuse(a,
               "%s expects a vector of values but gets %s; only matrices of numbers can be sparse",
               a->name, value_shape_text(a->g, values));
    return graph_cast(a->g, values, arg_dtype(a, "dtype", values->type.dtype));
}

/* Sets one axis: its size is the one given, or else the least that holds the indices. */
static void set_axis(Arguments *a, Entries *m, int axis, Value *indices)
{
    Graph *g = a->g;
    if (shapes_differ(&indices->type.shape, &m->values->type.shape))
        refuse(a, "%s has %s values but %s indices for them", a->name,
               value_shape_text(g, m->values), value_shape_text(g, indices));
    if (arg_given(a, "size")) {
        Shape shape = arg_shape(a, "size");
        if (shape.rank != 2 || dim_at_most(shape.dims[axis], dim_of(-1)))
            refuse(a, "the size must be that of a matrix, not %s", shape_text(a->arena, &shape));
        m->sizes[axis] = shape.dims[axis];
    } else {
        Value *ends =
            graph_pad(g, graph_add(g, indices, graph_integer(g, 1)), 0, dim_of(1), dim_of(0), 0);
        m->sizes[axis] = size_held(a, graph_reduce(g, SCALAR_MAXIMUM, ends, (Ints){0}, DROP_DIMS));
    }
    m->indices[axis] = graph_checked_indices(g, indices, m->sizes[axis]);
}

static Object from_coordinates(Arguments *given)
{
    Arguments call = with_tensors(given, 1), *a = &call;
    Value *indices = arg_indices(a, "indices");
    Entries m = {SPARSE_COO, arg_given(a, "is_coalesced") && arg_bool(a, "is_coalesced"),
                 .values = arg_entries(a)};
    if (value_rank(indices) != 2 || !dim_is(value_dim(indices, 0), 2))
        return refuse(
            a, "%s expects indices of shape [2, entries] but gets %s; only matrices can be sparse",
            a->name, value_shape_text(a->g, indices));
    for (int axis = 0; axis < 2; axis++)
        set_axis(a, &m, axis, graph_select(a->g, indices, 0, dim_of(axis)));
    return give_sparse(a, m);
}

static Object from_compressed(Arguments *given)
{
    Arguments call = with_tensors(given, 2), *a = &call;
    Entries m = {(SparseLayout)a->row->tag, .values = arg_entries(a)};
    int axis = m.layout == SPARSE_CSC;
    Value *offsets = arg_offsets(a, a->names[0], value_dim(m.values, 0));
    set_axis(a, &m, !axis, arg_indices(a, a->names[1]));
    m.sizes[axis] = dim_sub(value_dim(offsets, 0), dim_of(1));
    if (!refused(a) && arg_given(a, "size") &&
        dims_differ(arg_shape(a, "size").dims[axis], m.sizes[axis]))
        refuse(a, "%s must have one item more than size[%d], but is %s", a->names[0], axis,
               value_shape_text(a->g, offsets));
    m.indices[axis] = segment_owners(a->g, offsets, value_dim(m.values, 0));
    return give_sparse(a, m);
}

/* ---- Converting them ---- */

static Entries nonzero_entries(Arguments *a, Value *x)
{
    Graph *g = a->g;
    if (value_rank(x) != 2)
        refuse(a, "%s expects a matrix but gets %s", a->name, value_shape_text(g, x));
    Value *flat = flattened(g, x), *width = graph_size(g, value_dim(x, 1));
    Value *positions = true_positions(a, graph_cast(g, flat, DTYPE_BOOL));
    return (Entries){SPARSE_COO,
                     true,
                     {value_dim(x, 0), value_dim(x, 1)},
                     {graph_binary(g, SCALAR_FLOOR_DIV, positions, width),
                      graph_binary(g, SCALAR_REMAINDER, positions, width)},
                     graph_index_select(g, flat, 0, positions)};
}

static Object to_sparse(Arguments *a)
{
    Object input = arg(a, "input");
    Entries m = is_sparse(input) ? sparse_of(a, input) : nonzero_entries(a, arg_tensor(a, "input"));
    SparseLayout layout = (SparseLayout)a->row->tag;
    return give_sparse(a, m.layout == layout ? m : sparse_coalesced(a, m, layout));
}

static Object to_dense(Arguments *a)
{
    if (arg(a, "input").kind == OBJECT_TENSOR)
        return arg(a, "input");
    Entries m = sparse_of(a, arg(a, "input"));
    return give(a, sparse_dense(a->g, &m));
}

/* The input, which must have the layout that the row's tag names. */
static Entries arg_laid_out(Arguments *a)
{
    Entries m = sparse_of(a, arg(a, "input"));
    if ((int)m.layout != a->row->tag)
        refuse(a, "%s expects the layout %s but gets %s; convert it with .to_%s()", a->name,
               layout_names[a->row->tag], layout_names[m.layout],
               layout_names[a->row->tag] + sizeof "torch");
    return m;
}

static Object coalesce(Arguments *a)
{
    return give_sparse(a, sparse_coalesced(a, arg_laid_out(a), SPARSE_COO));
}

/* ---- Their parts ---- */

static Object is_coalesced(Arguments *a)
{
    return object_bool(arg_laid_out(a).is_coalesced);
}

static void require_coalesced(Arguments *a, const Entries *m)
{
    if (m->layout == SPARSE_COO && !m->is_coalesced && a->name[0] != '_')
        refuse(a, "this matrix may have repeated entries; call .coalesce() before .%s()", a->name);
}

static Object coordinates(Arguments *a)
{
    Entries m = arg_laid_out(a);
    require_coalesced(a, &m);
    return give(a, graph_stack(a->g, 0, 2, m.indices));
}

static Object entries(Arguments *a)
{
    Entries m = sparse_of(a, arg(a, "input"));
    require_coalesced(a, &m);
    return give(a, m.values);
}

static Object count_entries(Arguments *a)
{
    return object_dim(value_dim(sparse_of(a, arg(a, "input")).values, 0));
}

static Object compressed_indices(Arguments *a)
{
    Entries m = arg_laid_out(a);
    int axis = m.layout == SPARSE_CSC;
    return give(a, offsets_of(a->g, tally(a->g, m.indices[axis], NULL, m.sizes[axis])));
}

static Object plain_indices(Arguments *a)
{
    Entries m = arg_laid_out(a);
    return give(a, m.indices[m.layout == SPARSE_CSR]);
}

#define OPTIONS "values, size=None, *, dtype=None, device=None, check_invariants=None"

static const Native constructors[] = {
    {"sparse_coo_tensor(indices, " OPTIONS ", is_coalesced=None)", from_coordinates},
    {"sparse_csr_tensor(crow_indices, col_indices, " OPTIONS ")", from_compressed, SPARSE_CSR},
    {"sparse_csc_tensor(ccol_indices, row_indices, " OPTIONS ")", from_compressed, SPARSE_CSC},
    {0},
};

static const Native methods[] = {
    {"to_sparse(input)", to_sparse, SPARSE_COO},
    {"to_sparse_coo(input)", to_sparse, SPARSE_COO},
    {"to_sparse_csr(input)", to_sparse, SPARSE_CSR},
    {"to_sparse_csc(input)", to_sparse, SPARSE_CSC},
    {"to_dense(input)", to_dense},
    {"coalesce(input)", coalesce, SPARSE_COO},
    {"is_coalesced(input)", is_coalesced, SPARSE_COO},
    {"indices(input)", coordinates, SPARSE_COO},
    {"_indices(input)", coordinates, SPARSE_COO},
    {"values(input)", entries},
    {"_values(input)", entries},
    {"_nnz(input)", count_entries},
    {"crow_indices(input)", compressed_indices, SPARSE_CSR},
    {"col_indices(input)", plain_indices, SPARSE_CSR},
    {"ccol_indices(input)", compressed_indices, SPARSE_CSC},
    {"row_indices(input)", plain_indices, SPARSE_CSC},
    {0},
};

const Table sparse_matrix_tables[] = {{IN_TORCH, constructors}, {IN_TENSOR, methods}, {0}};

/* The module hoiedge.kernels, on Python's stable ABI. hoiedge/kernels.pyi documents it. */
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>

#include "assignment.h"

/* `object` as a C-ordered matrix of `type`; of any width where `width` is 0. */
static PyArrayObject *as_matrix(PyObject *object, int type, npy_intp width, const char *complaint)
{
    PyArrayObject *array =
        (PyArrayObject *)PyArray_FROM_OTF(object, type, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST);
    if (array && (PyArray_NDIM(array) != 2 || (width && PyArray_DIM(array, 1) != width))) {
        PyErr_SetString(PyExc_ValueError, complaint);
        Py_CLEAR(array);
    }
    return array;
}

/* The outcome of a kernel as two index arrays, or as an exception. Frees `match`. */
static PyObject *as_indices(hoi_status status, ptrdiff_t *match, npy_intp rows,
                            const char *complaint)
{
    PyObject *result = NULL;
    if (status == HOI_BAD_VALUE) {
        PyErr_SetString(PyExc_ValueError, complaint);
    } else if (status == HOI_NO_MEMORY) {
        PyErr_NoMemory();
    } else {
        npy_intp count = 0;
        for (npy_intp i = 0; i < rows; i++)
            count += match[i] >= 0;
        PyObject *left = PyArray_SimpleNew(1, &count, NPY_INTP);
        PyObject *right = left ? PyArray_SimpleNew(1, &count, NPY_INTP) : NULL;
        if (right) {
            npy_intp *row = PyArray_DATA((PyArrayObject *)left);
            npy_intp *column = PyArray_DATA((PyArrayObject *)right);
            for (npy_intp i = 0; i < rows; i++)
                if (match[i] >= 0)
                    *row++ = i, *column++ = match[i];
            result = PyTuple_Pack(2, left, right);
        }
        Py_XDECREF(left);
        Py_XDECREF(right);
    }
    free(match);
    return result;
}

static PyObject *assign(PyObject *Py_UNUSED(module), PyObject *argument)
{
    PyArrayObject *cost = as_matrix(argument, NPY_DOUBLE, 0, "cost must be a matrix");
    if (!cost)
        return NULL;
    npy_intp rows = PyArray_DIM(cost, 0), columns = PyArray_DIM(cost, 1);
    ptrdiff_t *match = calloc((size_t)rows + 1, sizeof(ptrdiff_t));
    hoi_status status = HOI_NO_MEMORY;
    Py_BEGIN_ALLOW_THREADS
    if (match)
        status = hoi_assign(PyArray_DATA(cost), rows, columns, match);
    Py_END_ALLOW_THREADS
    Py_DECREF(cost);
    return as_indices(status, match, rows, "cost holds NaN, -inf or a value beyond 1e150");
}

static PyObject *match_boxes(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *first, *second;
    double min_iou;
    if (!PyArg_ParseTuple(arguments, "OOd", &first, &second, &min_iou))
        return NULL;
    const char *complaint = "boxes must have the shape [count, 4]";
    PyArrayObject *a = as_matrix(first, NPY_FLOAT, 4, complaint);
    PyArrayObject *b = a ? as_matrix(second, NPY_FLOAT, 4, complaint) : NULL;
    if (!b) {
        Py_XDECREF((PyObject *)a);
        return NULL;
    }
    npy_intp rows = PyArray_DIM(a, 0), columns = PyArray_DIM(b, 0);
    ptrdiff_t *match = calloc((size_t)rows + 1, sizeof(ptrdiff_t));
    hoi_status status = HOI_NO_MEMORY;
    Py_BEGIN_ALLOW_THREADS
    if (match)
        status = hoi_match_boxes(PyArray_DATA(a), rows, PyArray_DATA(b), columns, min_iou, match);
    Py_END_ALLOW_THREADS
    Py_DECREF(a);
    Py_DECREF(b);
    return as_indices(status, match, rows, "boxes must be finite and min_iou a number, not NaN");
}

static PyMethodDef methods[] = {
    {"assign", assign, METH_O, "assign(cost) -> (rows, columns); inf forbids a pair."},
    {"match_boxes", match_boxes, METH_VARARGS, "match_boxes(a, b, min_iou) -> (rows, columns)."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "hoiedge.kernels",
    .m_doc = "Assignment and box matching in C.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit_kernels(void)
{
    import_array();
    return PyModule_Create(&definition);
}

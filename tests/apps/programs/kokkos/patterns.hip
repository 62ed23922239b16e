// Kokkos's reductions and scans over ranges, teams and vector lanes.
#include "tests/apps/programs/verdict.hh"

#include <Kokkos_Core.hpp>

using Team = Kokkos::TeamPolicy<>::member_type;

static Verdict verdict;

static long sum_below(long n)
{
    return n * (n - 1) / 2;
}

static void check_ranges(long n)
{
    long sum = 0;
    Kokkos::parallel_reduce(n, KOKKOS_LAMBDA(long i, long &part) { part += i; }, sum);
    verdict.check(sum == sum_below(n), "a sum", n);

    using Least = Kokkos::MinLoc<double, long>;
    Least::value_type least;
    int n_odd = 0;
    Kokkos::parallel_reduce(
        n,
        KOKKOS_LAMBDA(long i, Least::value_type &part, int &odd) {
            double value = Kokkos::abs(i - n / 3);
            if (value < part.val)
                part = { value, i };
            odd += i % 2;
        },
        Least(least), n_odd);
    verdict.check(least.loc == n / 3 && n_odd == n / 2, "two reductions at once", n);

    Kokkos::parallel_reduce(
        Kokkos::MDRangePolicy<Kokkos::Rank<2>>({ 0, 0 }, { n / 7 + 1, 7 }),
        KOKKOS_LAMBDA(long i, long j, long &part) { part += 7 * i + j; }, sum);
    verdict.check(sum == sum_below(n / 7 * 7 + 7), "a sum in two dimensions", n);

    Kokkos::View<long *> sums("sums", n);
    Kokkos::parallel_scan(
        n,
        KOKKOS_LAMBDA(long i, long &part, bool is_final) {
            if (is_final)
                sums(i) = part;
            part += i;
        },
        sum);
    auto copy = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), sums);
    bool is_right = sum == sum_below(n);
    for (long i = 0; i < n; i++)
        is_right &= copy(i) == sum_below(i);
    verdict.check(is_right, "a scan", n);
}

static void check_teams(int team_size, int n_lanes)
{
    const int n_teams = 37, n_rows = 101, n_columns = 45;
    Kokkos::View<int> n_wrong("wrong");
    long total = 0;
    Kokkos::parallel_reduce(
        Kokkos::TeamPolicy<>(n_teams, team_size, n_lanes),
        KOKKOS_LAMBDA(const Team &team, long &part) {
            long of_team = 0;
            Kokkos::parallel_reduce(
                Kokkos::TeamThreadRange(team, n_rows),
                [&](int row, long &of_thread) {
                    long of_row = 0;
                    auto columns = Kokkos::ThreadVectorRange(team, n_columns);
                    Kokkos::parallel_reduce(
                        columns, [&](int i, long &own) { own += row * n_columns + i; }, of_row);
                    Kokkos::parallel_scan(columns, [&](int i, int &own, bool is_final) {
                        if (is_final && own != i * (i - 1) / 2)
                            Kokkos::atomic_inc(&n_wrong());
                        own += i;
                    });
                    of_thread += of_row;
                },
                of_team);
            // Kokkos's scan takes 32 threads to be in one wavefront, however many lanes they have.
            Kokkos::parallel_scan(Kokkos::TeamThreadRange(team, n_lanes == 1 ? n_rows : 0),
                                  [&](int i, int &own, bool is_final) {
                                      if (is_final && own != 2 * i)
                                          Kokkos::atomic_inc(&n_wrong());
                                      own += 2;
                                  });
            Kokkos::single(Kokkos::PerTeam(team), [&] { part += of_team; });
        },
        total);
    int n = 0;
    Kokkos::deep_copy(n, n_wrong);
    verdict.check(total == n_teams * sum_below(long{ n_rows } * n_columns), "a sum by teams",
                  team_size);
    verdict.check(n == 0, "scans within teams", team_size);
}

int main(int argc, char **argv)
{
    Kokkos::ScopeGuard guard(argc, argv);
    for (long n : { 1, 33, 10000, 1000003 })
        check_ranges(n);
    for (int team_size : { 1, 4, 32, 96 }) {
        for (int n_lanes : { 1, 4, 8 })
            check_teams(team_size, n_lanes);
    }
    check_teams(8, 32);
    return verdict.finish();
}

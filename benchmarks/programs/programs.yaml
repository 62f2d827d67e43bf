# Each runs for a little over ten seconds at its `size`, on two cores of a recent server.
# A word in capitals is a program or a file from --given; made_inputs.py makes each `input`.
xz:
  command: xz -6 -T1 -k -f {input}
  input: archive
  size: 44
pigz:
  command: pigz -9 -p 2 -k -f {input}
  input: archive
  size: 120
cg:
  command: CG
lulesh:
  command: LULESH -q -s 30 -i {size}
  size: 900
pytorch:
  command: PYTHON {here}/train_network.py {size}
  size: 70
sklearn:
  command: PYTHON {here}/fit_models.py {size}
  size: 28000
gromacs:
  command: GMX mdrun -s TPR -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nobackup -nsteps {size}
  size: 6500
sqlite:
  command: >-
    sqlite3 -cmd '.parameter set $rows {size}' :memory: '.read {here}/shop.sql'
  size: 1600000
gcc:
  command: g++ -O3 -g -fopenmp -DUSE_MPI=0 -c SOURCES
x264:
  command: x264 --quiet --preset slow --threads 2 -o video.264 {input}
  input: video
  size: 840

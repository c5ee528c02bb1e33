# The training set of the OS-Ship-1K paper (Appendix A): 1,000 images of each modality.
# The paper gives the counts but not the files, so the seed picks them.
#
#   osship manifest --recipe os-ship-1k --root FOLDER_OF_DATA_SETS
#
# Each data set comes from its makers, under their terms.
format: 1
kind: recipe
optical:
  pasted_count: 310
  sources:
    - {name: HRSC2016, path: HRSC2016, count: 11, origin: "Liu et al., 2017"}
    - {name: DIOR, path: DIOR, count: 40, origin: "Li et al., 2020"}
    - {name: FAIR1M, path: FAIR1M, count: 17, origin: "Sun et al., 2022"}
    - {name: HRRSD, path: HRRSD, count: 245, origin: "Zhang et al., 2019"}
    - {name: ShipRSImageNet, path: ShipRSImageNet, count: 29, origin: "Zhang et al., 2021"}
    - {name: WHU-MCSD, path: WHU-MCSD, count: 67}
    - {name: MASATI, path: MASATI, count: 115, origin: "Gallego et al., 2018"}
    - {name: WHU-RSONE, path: WHU-RSONE, count: 166}
sar:
  pasted_count: 179
  sources:
    - {name: AIR-SARShip-1.0, path: AIR-SARShip-1.0, count: 5}
    - {name: HRSID, path: HRSID, count: 186, origin: "Wei et al., 2020"}
    - {name: LS-SSDD-v1.0, path: LS-SSDD-v1.0, count: 8, origin: "Zhang et al., 2020"}
    - {name: MSAR-1.0, path: MSAR-1.0, count: 61}
    - {name: RSDD-SAR, path: RSDD-SAR, count: 135}
    - {name: SAR-Ship-Dataset, path: SAR-Ship-Dataset, count: 111, origin: "Wang et al., 2019"}
    - {name: SRSDD-v1.0, path: SRSDD-v1.0, count: 5, origin: "Lei et al., 2021"}
    - {name: SSDD, path: SSDD, count: 65, origin: "Zhang et al., 2021", licence: Apache-2.0}
    - {name: SARDet-100K, path: SARDet-100K, count: 245, origin: "Li et al., 2024"}
